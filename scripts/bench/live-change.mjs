import { HOST, Lab } from './lab.mjs';
import { medians } from './rounds.mjs';

const SANDBOXES = 20;

/** Two users, of whom one has a single sandbox. */
export async function* liveChange(lab) {
  const other = new Lab();
  lab.atClose(() => other.close());
  const [lea, value] = await medians(7, [await allowing(lab, SANDBOXES), await allowing(other, 1)], 1);
  const what = `\`lea egress allow\` until enforced in ${SANDBOXES} sandboxes`;
  yield { what, unit: 'ms', lea, peer: { name: 'in one', value }, atMost: 4 };
}

/** The command returns once every proxy has reported the new policy. Each sandbox then tries that it is so. */
async function allowing(lab, sandboxes) {
  const ports = await lab.farSide();
  const clients = [];
  for (let index = 0; index < sandboxes; index++) {
    clients.push(lab.client('docker', lab.workspace(`project-${index}`), 'tunnels.mjs'));
    await clients.at(-1).ask({ task: 'passes', host: HOST, port: ports.echo });
  }

  let round = 0;
  return async () => {
    const target = { host: `new-${round++}.example`, port: ports.echo };
    const passing = async () =>
      (await Promise.all(clients.map(({ ask }) => ask({ task: 'passes', ...target })))).filter(Boolean).length;
    const before = await passing();
    const { ms } = await lab.lea(['egress', 'allow', `${target.host}:${target.port}`]);
    const after = await passing();
    if (before > 0 || after < sandboxes) throw new Error(`${before} sandboxes passed before, and ${after} after`);
    return ms;
  };
}
