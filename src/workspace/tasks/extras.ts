import ignore from 'ignore';
import REBUILT from '../../../config/rebuilt-directories.json';
import { childOf, parentOf } from '../../system/names.ts';
import { GitFiles } from '../git/files.ts';
import { statusAt } from '../listing.ts';
import type { Gap } from '../snapshots/format.ts';
import { readPatterns } from '../snapshots/ignore-rules.ts';
import { type Choice, copyAll } from './copy.ts';
import { isGit } from './coverage.ts';
import type { Work } from './progress.ts';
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

/** What git ignores in a task, has files that `isNew`, and is not what an install, a build or a test leaves. */
export function ignoredData({ task, now }: Work, isNew: (path: string) => boolean): string[] {
  const isOutput = matcherOf(REBUILT.outputDirectories);
  const isMadeAgain = matcherOf([...REBUILT.names, ...REBUILT.dependencies, ...REBUILT.outputFiles]);
  const files = new GitFiles(task.copy);
  const isData = (path: string) => !isMadeAgain(path, false) && isNew(path);
  const ignored = now.tree.gaps.flatMap(({ path, why }) => (why === 'ignored' && !isGit(path) ? path : []));
  const isDirectory = (path: string) => files.kind(path) === 'directory';
  // A name such as `build` says what a directory is only where git ignores it for itself.
  const holdsData = (path: string) =>
    !isOutput(path, true) && !isMadeAgain(path, true) && files.walk(path).some(isData);
  return [
    ...ignored.filter((path) => isDirectory(path) && holdsData(path)).map((path) => `${path}/`),
    ...ignored.filter((path) => !isDirectory(path) && isData(path)),
  ];
}

function matcherOf(patterns: string[]): (path: string, isDirectory: boolean) => boolean {
  const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(
    patterns.map((one) => one.replace(/^\.\//, '/')),
  );
  return (path, isDirectory) => matcher.ignores(isDirectory ? `${path}/` : path);
}
