import ignore from 'ignore';
import REBUILT from '../../../config/rebuilt-directories.json';
import { childOf, isUnder, parentOf } from '../../system/names.ts';
import { GitFiles } from '../git/files.ts';
import { statusAt } from '../listing.ts';
import type { Gap } from '../snapshots/format.ts';
import { readPatterns } from '../snapshots/ignore-rules.ts';
import { type Choice, copyAll } from './copy.ts';
import { isGit } from './coverage.ts';
import type { Work } from './progress.ts';
import type { Task } from './store.ts';
import type { State } from './trees.ts';

const INCLUDE_FILE = '.worktreeinclude';

export interface Extras {
  workspace: string;
  /** What a scan of the checkout left out. */
  gaps: Gap[];
  /** `tasks.include` */
  include: string[];
  /** By path, the directories that the workspace's sandbox has in place of the user's. */
  own: Map<string, string>;
  isHidden(path: string): boolean;
}

/** Copies what a task gets beside its work, and never gives back: dependencies, and included files. Gives what it could not read. */
export async function copyExtras({ workspace, gaps, include, own, isHidden }: Extras, copy: string, start: State) {
  const patterns = [...readPatterns(workspace, INCLUDE_FILE), ...include];
  const [isIncluded, isInstalled] = [matcherOf(patterns), matcherOf(REBUILT.dependencies)];
  const isEnvironment = (path: string) => REBUILT.environments.some((name) => statusAt(`${workspace}/${path}/${name}`));
  const places = new Map([
    ...gaps.flatMap(({ path, why }) =>
      isGit(path) || why === 'special' || why === 'hidden' ? [] : [[path, why] as const],
    ),
    ...[...own.keys()].map((path) => [path, 'private'] as const),
  ]);
  const unread: string[] = [];
  for (const [top, why] of places) {
    // A commit may have a link where the checkout has a directory.
    if (start.has(top) || !start.folders.has(parentOf(top))) continue;
    const isWhole = ['private', 'too large', 'unreadable'].includes(why) || isEnvironment(top);
    const choose = (below: string, isDirectory: boolean): Choice => {
      const path = childOf(top, below);
      if (!isDirectory && isHidden(path)) return 'skip';
      if (isWhole || isInstalled(top, isDirectory || below !== '')) return 'take';
      // Another repository's settings may hold a token.
      if (isGit(path)) return 'skip';
      if (isIncluded(path, isDirectory)) return 'take';
      return patterns.length > 0 ? 'search' : 'skip';
    };
    const failed = await copyAll(own.get(top) ?? `${workspace}/${top}`, `${copy}/${top}`, choose);
    unread.push(...failed.map((path) => childOf(top, path)));
  }
  return unread;
}

/**
 * What a task has written that git ignores, apart from what has a name that only a tool would give it. A `build` or a
 * `*.log` may be the very result that was asked for. A directory's path ends in a slash. `elsewhere` is what a task on a
 * cluster has there, where lea does not look into ignored directories.
 */
export function ignoredData({ task, now }: Work, elsewhere: string[] | undefined): string[] {
  const isMadeAgain = matcherOf([...REBUILT.names, ...REBUILT.byProducts]);
  const files = new GitFiles(task.copy);
  const isWritten = writtenBy(task);
  const isFile = (path: string) => !path.endsWith('/');
  const mayBeData = (path: string) => !isMadeAgain(path, false);
  const holdsData = (directory: string) => {
    try {
      return elsewhere !== undefined || files.walk(directory).some((path) => mayBeData(path) && isWritten(path));
    } catch {
      return true;
    }
  };
  const here = now.tree.gaps
    .filter(({ path, why }) => why === 'ignored' && !isGit(path))
    .map(({ path }) => (files.kind(path) === 'directory' ? `${path}/` : path))
    .filter((path) => mayBeData(path) && (isFile(path) ? isWritten(path) : holdsData(path.slice(0, -1))));
  const isRebuiltPart = (path: string) => now.tree.gaps.some((gap) => gap.why === 'rebuilt' && isUnder(path, gap.path));
  const there = (elsewhere ?? []).filter((path) => mayBeData(path) && !isRebuiltPart(path));
  return [...new Set([...here, ...there])].sort();
}

/** Tells whether a file of its copy has changed since a task began. */
export function writtenBy({ copy, created }: Task): (path: string) => boolean {
  return (path) => Number(statusAt(`${copy}/${path}`)?.ctimeMs) > Date.parse(created);
}

function matcherOf(patterns: string[]): (path: string, isDirectory: boolean) => boolean {
  const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(
    patterns.map((one) => one.replace(/^\.\//, '/')),
  );
  return (path, isDirectory) => matcher.ignores(isDirectory ? `${path}/` : path);
}
