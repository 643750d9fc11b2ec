// npm run bench -- [PART...] [--json]: measures lea beside its peers, and prints each figure with its target.
import { cpus, release, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { checkout } from './checkout.mjs';
import { cluster } from './cluster.mjs';
import { launchesInARow, workday } from './endurance.mjs';
import { forwarder } from './forwarder.mjs';
import { exec, Lab } from './lab.mjs';
import { launches } from './launches.mjs';
import { liveChange } from './live-change.mjs';
import { logs } from './logs.mjs';
import { memory } from './memory.mjs';
import { runs } from './runs.mjs';
import { snapshots } from './snapshots.mjs';
import { taskDisk } from './task-disk.mjs';
import { tasks } from './tasks.mjs';
import { termination } from './termination.mjs';
import { tunnels } from './tunnels.mjs';

/** Each yields rows. In this order, so that the removal of many sandboxes disturbs no timing. */
const PARTS = {
  launches,
  runs,
  checkout,
  tunnels,
  termination,
  forwarder,
  memory,
  'in-a-row': launchesInARow,
  workday,
  logs,
  snapshots,
  tasks,
  'task-disk': taskDisk,
  'live-change': liveChange,
  cluster,
};

const { values, positionals } = parseArgs({ options: { json: { type: 'boolean' } }, allowPositionals: true });
if (!process.env.TESTBED || !positionals.every((name) => name in PARTS)) {
  console.error(`usage: npm run bench -- [${Object.keys(PARTS).join('|')}]... [--json]`);
  process.exit(2);
}

const machine = {
  cpu: `${cpus().length} × ${cpus()[0].model}`,
  memory: `${Math.round(totalmem() / 1024 ** 3)} GiB`,
  linux: release(),
  node: process.version,
  engine: await exec('docker', ['version', '--format={{.Server.Version}}']),
};
const say = (line) => values.json || console.log(line);
say(
  Object.entries(machine)
    .map((pair) => pair.join(' '))
    .join('; '),
);
say('\n| What | lea | Beside it | Ratio | Target | |\n|---|---|---|---|---|---|');

const rows = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
  const lab = new Lab();
  const interrupt = () => lab.close().finally(() => process.exit(130));
  process.once('SIGINT', interrupt);
  try {
    for await (const row of PARTS[name](lab)) {
      rows.push(judge(row));
      say(format(rows.at(-1)));
      if (row.series) say(`| Hour by hour | ${row.series.map((value) => value.toFixed(1)).join(', ')} | | | | |`);
    }
  } finally {
    process.off('SIGINT', interrupt);
    await lab.close();
  }
}
if (values.json) console.log(JSON.stringify({ machine, rows }, null, 2));

/** With a peer the target is a ratio, as that of a time must be. Without one it is in the row's unit, or there is none. */
function judge(row) {
  const ratio = row.peer && row.lea / row.peer.value;
  const figure = ratio ?? row.lea;
  return { ...row, ratio, holds: figure <= (row.atMost ?? Infinity) && figure >= (row.atLeast ?? -Infinity) };
}

function format({ what, unit, lea, peer, ratio, beside: other, atMost, atLeast, holds }) {
  const amount = (value) => `${value.toLocaleString('en', { maximumFractionDigits: value < 20 ? 1 : 0 })} ${unit}`;
  const bound = atMost ?? atLeast;
  if (bound === undefined)
    return `| ${what} | ${amount(lea)} | ${other ? `${other.name}: ${amount(other.value)} ` : ''}| | | |`;
  const target = `${atMost === undefined ? '≥' : '≤'} ${peer ? `${bound}×` : amount(bound)}`;
  const beside = peer ? [`${peer.name}: ${amount(peer.value)}`, `${ratio.toFixed(2)}×`] : ['', ''];
  return `| ${[what, amount(lea), ...beside, target, holds ? 'holds' : '**miss**'].join(' | ')} |`;
}
