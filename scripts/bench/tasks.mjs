import { mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { CHECKOUT, exec } from './lab.mjs';
import { copyOfLea, makeRepository } from './repository.mjs';
import { medians } from './rounds.mjs';

const ROUNDS = 5;
const DIFF_ROUNDS = 21;
const CHANGED = 10;
const EDIT = `git ls-files '*0.js' | sed -n '1~40p' | head -${CHANGED} | xargs sed -i 's/value/changed/'`;
const SCAN = `
  import { readWork } from './src/workspace/tasks/progress.ts';
  import { TaskStore } from './src/workspace/tasks/store.ts';
  const start = performance.now();
  const task = new TaskStore(process.argv[2], process.cwd()).task(process.argv[3]);
  readWork(task, task.origin()).then(({ edits }) => console.log(edits.length, performance.now() - start));
`;

/** What it takes to start a task, and to see its work. */
export async function* tasks(lab) {
  const scan = join(lab.root, 'scan.cjs');
  await build({ stdin: { contents: SCAN, resolveDir: CHECKOUT }, bundle: true, platform: 'node', outfile: scan });
  for (const files of [5_000, 50_000]) {
    const size = `${files.toLocaleString('en')} files`;
    const trial = await prepare(lab, `${files}`, (workspace) => makeRepository(workspace, files));
    const worktree = () => trial.time(['git', 'worktree', 'add', '-q', '--detach', trial.freePath()]);
    const [first, lea, added, cold] = await medians(ROUNDS, [trial.first, trial.further, worktree, trial.cold], 1);
    const peer = { name: `\`git worktree add\`, ${Math.round(added)} ms, and a cold start`, value: added + cold };
    yield { what: `A new task, ${size}`, unit: 'ms', lea, peer, atMost: 1 };
    yield { what: `A workspace's first task, ${size}`, unit: 'ms', lea: first, peer, atMost: 1 };
    yield* reviews(lab, trial, scan, size);
  }

  const trial = await prepare(lab, 'lea', copyOfLea);
  await trial.first();
  const copy = () => trial.time(['cp', '-a', '.', trial.freePath()]);
  const [lea, copied, cold] = await medians(ROUNDS, [trial.further, copy, trial.cold], 1);
  await lab.lea(['run', '--task', 'check', 'test', '-d', 'node_modules/zod'], trial.workspace);
  const beside = { name: `\`cp -a\`, ${Math.round(copied)} ms, and a cold start`, value: copied + cold };
  yield { what: 'A new task of lea itself, with `node_modules`', unit: 'ms', lea, beside };
}

/** Nothing is deleted between rounds, since that would slow the next one's writes. */
async function prepare(lab, name, make) {
  const workspace = join(lab.home, name);
  make(workspace);
  lab.own(workspace);
  // The change of owner has made the index stale, and both lea and git read a file again until it is a moment old.
  await sleep(2_100);
  await lab.run(['git', 'status'], workspace);
  await lab.lea(['run', '--backend', 'docker', 'true'], workspace);

  let count = 0;
  const time = async (command) => {
    await lab.lea(['stop', '--all']);
    await exec('sync', ['--file-system', workspace]);
    return (await lab.run(command, workspace)).ms;
  };
  const runTrue = (...flags) => time([lab.program, 'run', '--backend', 'docker', ...flags, 'true']);
  const further = () => runTrue('--task', `task-${count++}`);
  const first = async () => {
    await lab.lea(['stop', '--all']);
    if (readdirSync(lab.state).includes('tasks')) renameSync(join(lab.state, 'tasks'), mkdtempSync(`${lab.root}/old-`));
    return further();
  };
  return { workspace, time, first, further, cold: runTrue, freePath: () => `${workspace}-${count++}` };
}

/** The same files are changed in a task and in a worktree. */
async function* reviews(lab, { workspace, freePath }, program, size) {
  const worktree = freePath();
  await lab.run(['git', 'worktree', 'add', '-q', '--detach', worktree], workspace);
  await lab.run(['sh', '-c', EDIT], worktree);
  await lab.lea(['run', '--task', 'edited', 'sh', '-c', EDIT], workspace);
  await lab.lea(['stop', '--all']);
  await sleep(2_100);

  const store = join(lab.state, 'tasks', readdirSync(join(lab.state, 'tasks'))[0]);
  const scan = async () => {
    const [edits, ms] = (await lab.run(['node', program, store, 'edited'], workspace)).stdout.split(' ').map(Number);
    if (edits !== CHANGED) throw new Error(`the task has ${edits} changes`);
    return ms;
  };
  const diff = async () => (await lab.lea(['diff', '--task', 'edited'], workspace)).ms;
  const status = async () => (await lab.run(['git', 'status'], worktree)).ms;
  const [lea, value, scanned] = await medians(DIFF_ROUNDS, [diff, status, scan]);
  const peer = { name: '`git status`', value };
  yield { what: `\`lea diff --task\`, ${size}`, unit: 'ms', lea, peer, atMost: 2 };
  yield { what: 'Its scan alone', unit: 'ms', lea: scanned, beside: peer };
}
