import { HOST } from './lab.mjs';
import { startSquid } from './peers.mjs';
import { medians } from './rounds.mjs';

export async function* tunnels(lab) {
  const ports = await lab.farSide();
  const workspace = lab.workspace('tunnels');
  await lab.lea(['run', '--backend', 'docker', 'true'], workspace);
  const { ask } = lab.client('docker', workspace, 'tunnels.mjs');
  const squid = await startSquid(lab, workspace);

  const compare = async (task, port, peer = squid, warmUps = 1) => {
    const through = (proxy) => () => ask({ task, proxy, host: HOST, port });
    const [lea, value] = await medians(5, [through(undefined), through(peer.proxy)], warmUps);
    return { lea, peer: { name: peer.name, value } };
  };
  yield { what: '1 GiB down a tunnel', unit: 'MB/s', ...(await compare('download', ports.source)), atLeast: 1 };
  yield { what: '1 GiB up a tunnel', unit: 'MB/s', ...(await compare('upload', ports.sink)), atLeast: 1 };
  // A rate that is kept up: by then closed connections hold half of the kernel's ports.
  const sustained = async (peer) => ({
    unit: 'a second',
    ...(await compare('churn', ports.echo, peer, 3)),
    atLeast: 1,
  });
  yield { what: 'New tunnels, 64 clients', ...(await sustained(squid)) };
  yield { what: 'The same', ...(await sustained(await startSquid(lab, workspace, { isTuned: true }))) };
}
