import { existsSync, lstatSync } from 'node:fs';
import { dirname } from 'node:path';
import { LeaError } from '../errors.ts';
import { INSIDE } from '../policy/inside.ts';
import { lineage } from '../policy/paths.ts';
import { ifPresent } from '../system/files.ts';
import { installed } from '../system/installation.ts';
import { type Script, startOnHost } from './script.ts';

/*
 * Mounts are made by name, and another sandbox may be able to put a link on the way for just that moment. A second
 * kernel does not let the host see what was mounted. So the host makes sure that every step of each name stayed put.
 */

const ATTEMPTS = 4;

/** Throws unless each path has led to the same file, through no link, all the time so far. */
export type Confirm = () => Promise<void>;

interface Stamp {
  /** Device and inode. */
  identity: string;
  changed: bigint;
}

class PathChanged extends LeaError {
  /** Otherwise it may only have been written to. */
  readonly isCertain: boolean;

  constructor(path: string, isCertain: boolean) {
    super(
      `${path} changed as it was being mounted.`,
      'Try again. If it persists, stop any sandbox that can write there.',
    );
    this.isCertain = isCertain;
  }
}

/** `attempt` mounts, and confirms before anything uses the mounts. If that throws, it undoes them, and may be repeated. */
export async function withSteadyPaths<T>(paths: string[], attempt: (confirm: Confirm) => Promise<T>): Promise<T> {
  const steps = [...new Set(paths.flatMap((path) => lineage(path).reverse()))];
  for (let attempts = 1; ; attempts++) {
    const before = new Map(steps.map((path) => [path, stampOf(path)]));
    const watcher = await watchMoves(before);
    try {
      return await attempt(() => confirm(before, watcher));
    } catch (error) {
      if (!(error instanceof PathChanged) || error.isCertain || attempts === ATTEMPTS) throw error;
    } finally {
      watcher?.close();
    }
  }
}

async function watchMoves(stamps: Map<string, Stamp>): Promise<Script | undefined> {
  if (stamps.size === 0 || process.platform !== 'linux' || !existsSync(INSIDE.perl)) return undefined;
  const watcher = startOnHost(installed('dist/watch-moves.pl'), [process.arch]);
  await watcher.ask([String(stamps.size), ...[...stamps].flatMap(([path, { identity }]) => [path, identity])]);
  return watcher;
}

async function confirm(before: Map<string, Stamp>, watcher: Script | undefined): Promise<void> {
  // First, since whatever is back in its place by now has been reported as gone.
  const now = new Map([...before.keys()].map((path) => [path, stampOf(path)]));
  const signs = (await watcher?.ask(['check'])) ?? '';
  const differs = (path: string, fact: keyof Stamp) => before.get(path)?.[fact] !== now.get(path)?.[fact];
  const paths = [...before.keys()];
  const moved = paths.find((path, at) => signs[at] === '!' || differs(path, 'identity'));
  if (moved) throw new PathChanged(moved, true);
  // Where nothing watched, the times tell: a rename marks both the file and its directory.
  const doubtful = paths.find(
    (path, at) => signs[at] !== '=' && path !== '/' && differs(path, 'changed') && differs(dirname(path), 'changed'),
  );
  if (doubtful) throw new PathChanged(doubtful, false);
}

function stampOf(path: string): Stamp {
  const stats = ifPresent(() => lstatSync(path, { bigint: true }));
  if (!stats || stats.isSymbolicLink()) throw new PathChanged(path, true);
  return { identity: `${stats.dev}:${stats.ino}`, changed: stats.ctimeNs };
}
