import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { measure } from '../../../src/workspace/snapshots/history.ts';
import { review, type Selection, takeBack } from '../../../src/workspace/snapshots/review.ts';
import { SnapshotStore } from '../../../src/workspace/snapshots/store.ts';
import { scratch } from './files.ts';

export const COMMIT = 'git -c user.name=a -c user.email=a@example.com commit -qm';
export const SCOPE = { limit: 2 ** 31, scratch: [] };

/** Longer than a tick of the file system's clock, as every real launch is. */
const TICK_MS = 12;

/** A workspace with a snapshot, taken after `setup`. */
export async function project(files: Record<string, string | Buffer>, setup = '', scope = {}, about = {}) {
  const [root, state] = [scratch(files), scratch()];
  const env = { PATH: process.env.PATH, HOME: state };
  const sh = (script: string) => execFileSync('bash', ['-ec', script], { cwd: root, env, encoding: 'utf8' });
  const store = new SnapshotStore(state, root);
  const take = async (id: string, settings = scope) => {
    await sleep(2);
    const tree = await store.scan({ ...SCOPE, ...settings });
    const taken = store.add(tree, { id, before: 'run', program: 'test', writable: [], ...about });
    await sleep(TICK_MS);
    return { taken, gaps: tree.gaps.map(({ path, why }) => `${path} (${why})`).sort() };
  };
  /** A later run, with a snapshot of its own. Gives what that left out. */
  const run = async (id: string, script: string, settings = scope) => {
    const { taken, gaps } = await take(id, settings);
    sh(script);
    store.close({ ...taken, outcome: await measure(store, taken) });
    return gaps;
  };
  sh(setup);
  const { taken: snapshot, gaps } = await take('a1');
  store.close(snapshot);
  const changes = async (selection = {}) =>
    (await review(store, selection)).changes.map(({ status, path }) => `${status} ${path}`);
  const undo = async (selection: Selection = {}, begin?) =>
    takeBack(store, selection, await review(store, selection), begin);
  return { root, state, store, snapshot, gaps, sh, run, changes, undo };
}
