import { HOST } from './lab.mjs';
import { startRelay, startSquid } from './peers.mjs';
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
  const target = { host: HOST, port: ports.echo };
  const { Args } = await lab.inspect(workspace, 'proxy');
  const nodeOptions = Args.filter((word) => /^--(max-semi|v8)-/.test(word));
  const port = await startRelay(lab, workspace, 'bare-tunnels.mjs', { target, nodeOptions });
  const churn = (proxy) => () => ask({ task: 'churn', proxy, ...target });
  const [lea, value, bare] = await medians(9, [churn(undefined), churn(tuned.proxy), churn({ port })], 2);
  const peer = { name: tuned.name, value };
  yield { what: 'The same', unit: 'a second', lea, peer, atLeast: 1 };
  // What Node leaves for lea's checks.
  yield { what: 'The same, by a bare relay on Node in the place of lea', unit: 'a second', lea: bare, beside: peer };
}
