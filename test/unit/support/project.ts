import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { measure } from '../../../src/workspace/snapshots/history.ts';
import { review, type Selection, takeBack } from '../../../src/workspace/snapshots/review.ts';
import { Shelf } from '../../../src/workspace/snapshots/shelf.ts';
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
  const shelf = new Shelf(state, root);
  const take = async (id: string, settings = scope) => {
    await sleep(2);
    const tree = await shelf.scan({ ...SCOPE, ...settings });
    const taken = shelf.add(tree, { id, before: 'run', program: 'test', writable: [], ...about });
    await sleep(TICK_MS);
    return { taken, gaps: tree.gaps.map(({ path, why }) => `${path} (${why})`).sort() };
  };
  /** A later run, with a snapshot of its own. Gives what that left out. */
  const run = async (id: string, script: string, settings = scope) => {
    const { taken, gaps } = await take(id, settings);
    sh(script);
    shelf.close({ ...taken, outcome: await measure(shelf, taken) });
    return gaps;
  };
  sh(setup);
  const { taken: snapshot, gaps } = await take('a1');
  shelf.close(snapshot);
  const changes = async (selection = {}) =>
    (await review(shelf, selection)).changes.map(({ status, path }) => `${status} ${path}`);
  const undo = async (selection: Selection = {}, begin?) =>
    takeBack(shelf, selection, await review(shelf, selection), begin);
  return { root, state, shelf, snapshot, gaps, sh, run, changes, undo };
}
