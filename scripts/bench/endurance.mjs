import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { exec, HOST } from './lab.mjs';

const LAUNCHES = 1_000;
const LAUNCHES_A_START = 100;
const HOURS = 48;
const COMMANDS_AN_HOUR = 10;
const LONGEST_HOUR_MS = 300_000;
const DETACH = '\x1dd';

export async function* launchesInARow(lab) {
  const workspace = lab.workspace('launches');
  let failed = 0;
  for (let count = 0; count < LAUNCHES; count++) {
    if (count % LAUNCHES_A_START === 0) await lab.lea(['stop', '--all']);
    try {
      const { stdout } = await lab.lea(['run', '--backend', 'docker', 'echo', String(count)], workspace);
      if (stdout !== `${count}\n`) throw new Error(`launch ${count} printed ${JSON.stringify(stdout)}`);
    } catch (error) {
      console.error(`bench: ${error.message}`);
      failed++;
    }
  }
  const what = `Of ${LAUNCHES.toLocaleString('en')} launches in a row, those that fail`;
  yield { what, unit: 'launches', lea: failed, atMost: 0 };
}

/** Whether what a sandbox holds levels off. */
export async function* workday(lab) {
  const ports = await lab.farSide();
  const workspace = lab.workspace('workday');
  const [hourFile, doneFile] = ['hour', 'done'].map((name) => join(workspace, name));
  for (const file of [hourFile, doneFile]) writeFileSync(file, '0');
  lab.own(workspace);
  const command = `${lab.program} run -q --backend docker node workday.mjs ${HOST} ${ports.pages}`;
  const terminal = await lab.terminal(command, workspace);
  terminal.stdin.write(DETACH);
  await once(terminal, 'close');

  const hours = [];
  for (let hour = 1; hour <= HOURS; hour++) {
    writeFileSync(hourFile, String(hour));
    for (let count = 0; count < COMMANDS_AN_HOUR; count++)
      await lab.lea(['run', '--backend', 'docker', 'true'], workspace);
    for (const deadline = Date.now() + LONGEST_HOUR_MS; readFileSync(doneFile, 'utf8') !== String(hour); ) {
      if (Date.now() > deadline) throw new Error((await lab.lea(['logs'], workspace)).stdout.slice(-2_000));
      await sleep(100);
    }
    hours.push({ memory: await lab.residentBytes(workspace), ...(await onDisk(lab, workspace)) });
  }

  const row = (what, field) => {
    const series = hours.map((hour) => hour[field] / 1e6);
    // Peaks, since a log that is rotated makes the state rise and fall.
    const [early, late] = [series.slice(0, HOURS / 2), series.slice(HOURS / 2)].map((half) => Math.max(...half));
    const halfway = { name: `in the first ${HOURS / 2}`, value: early };
    return { what: `${what}, at most in the last ${HOURS / 2} hours' work`, unit: 'MB', lea: late, series, halfway };
  };
  for (const { halfway, ...level } of [row('Memory', 'memory'), row("The sandbox's other state", 'state')])
    yield { ...level, peer: halfway, atMost: 1.1 };
  // These are meant to grow: the log until its chains are full, and git with what is committed.
  for (const { halfway, ...growing } of [row('Its audit log', 'audit'), row('Its git directory', 'git')])
    yield { ...growing, beside: halfway };
}

async function onDisk(lab, workspace) {
  const directory = join(lab.state, 'sandboxes', await lab.sandboxIn(workspace));
  const du = (path) => exec('du', ['--summarize', '--block-size=1', path]);
  // It fails if a file goes while it counts, as one does while the last commit is carried out.
  const size = async (path) => Number.parseInt(await du(path).catch(() => sleep(1_000).then(() => du(path))), 10);
  const [all, audit, git] = await Promise.all(['.', 'log', 'git'].map((name) => size(join(directory, name))));
  return { audit, git, state: all - audit - git };
}
