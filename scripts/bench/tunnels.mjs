import { HOST } from './lab.mjs';
import { startSquid } from './peers.mjs';
import { medians } from './rounds.mjs';

export async function* tunnels(lab) {
  const ports = await lab.farSide();
  const workspace = lab.workspace('tunnels');
  await lab.lea(['run', '--backend', 'docker', 'true'], workspace);
  const { ask } = lab.client('docker', workspace, 'tunnels.mjs');
  const squid = await startSquid(lab, workspace);

  const compare = async (task, port, peer = squid, { rounds = 5, warmUps = 1 } = {}) => {
    const through = (proxy) => () => ask({ task, proxy, host: HOST, port });
    const [lea, value] = await medians(rounds, [through(undefined), through(peer.proxy)], warmUps);
    return { lea, peer: { name: peer.name, value }, atLeast: 1 };
  };
  yield { what: '1 GiB down a tunnel', unit: 'MB/s', ...(await compare('download', ports.source)) };
  yield { what: '1 GiB up a tunnel', unit: 'MB/s', ...(await compare('upload', ports.sink)) };
  // A rate that is kept up, until closed connections hold most of the kernel's ports. With more, Squid would run out.
  const sustained = await compare('churn', ports.echo, squid, { rounds: 3, warmUps: 3 });
  yield { what: 'New tunnels, 64 clients', unit: 'a second', ...sustained };
  const tuned = await startSquid(lab, workspace, { isTuned: true });
  yield {
    what: 'The same',
    unit: 'a second',
    ...(await compare('churn', ports.echo, tuned, { rounds: 15, warmUps: 2 })),
  };
}
