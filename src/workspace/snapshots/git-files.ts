import { lineage, nameOf, parentOf } from '../../system/names.ts';
import { COMMITS } from '../git/carry-operations.ts';
import type { Refs } from '../git/ref-files.ts';
import { readRefs } from '../git/refs.ts';
import type { Difference } from './compare.ts';
import type { StoredTree } from './stored-tree.ts';

/* What snapshots know of git's files. lea never runs git here, which would obey the workspace's configuration. */

const INSIDE = /(^|\/)\.git\//;
const SETUP =
  /(^|\/)\.git\/(modules\/.+\/|worktrees\/[^/]+\/)?(config|config\.worktree|commondir|(hooks|info)(\/.*)?)$/s;
const NOT_SETUP = /\/(refs\/(heads|tags|remotes)\/|objects\/info(\/|$)|info\/refs$)/;
const REF = /^((?:.*\/)?\.git(?:\/modules\/.+?|\/worktrees\/[^/]+)?)\/(HEAD|packed-refs|(refs|reftable)\/.+)$/s;
const REPOSITORY = /(^|\/)\.git(\/modules\/.+)?$/s;
const WORKTREE = /(^|\/)\.git\/worktrees\/[^/]+$/s;
const MARK = /(^|\/)\.git\/(modules\/.+\/|worktrees\/[^/]+\/)?(HEAD|config)$/s;
const NOT_MARK = /\/(logs\/HEAD$|refs\/(heads|tags|remotes)\/)/;
const FORMAT = /^\s*(objectformat|refstorage)\s*=.*$/gim;

type Files = Pick<StoredTree, 'read' | 'filesUnder'>;

/** A value is an id or `ref: TARGET`, or undefined where there is no such ref. */
export interface RefChange {
  /** The git directory, by its path in the workspace. */
  directory: string;
  name: string;
  from: string | undefined;
  to: string | undefined;
}

export function isInGit(path: string): boolean {
  return INSIDE.test(path);
}

/** Objects, refs, logs and the index: all of a git directory but its hooks and configuration. */
export function isHistory(path: string): boolean {
  return isInGit(path) && (!SETUP.test(path) || NOT_SETUP.test(path));
}

/** Much else in a git directory changes when it is only looked at. */
export function holdsRefs(path: string): boolean {
  return isInGit(path) && REF.test(path);
}

/** By these files git takes a directory for a repository, and knows how to read it. */
export function marksRepository(path: string): boolean {
  return MARK.test(path) && !NOT_MARK.test(path);
}

/** Packing refs changes their files and not the refs. A merge that has stopped counts as one. */
export function refsDiffer(then: StoredTree, now: StoredTree, differences: Difference[]): boolean {
  if (differences.some(({ path }) => isInGit(path) && COMMITS.includes(nameOf(path)))) return true;
  return refChanges(then, now, differences).length > 0;
}

/** What becomes of the refs if these paths go back, and all others stay. */
export function refChanges(then: StoredTree, now: StoredTree, differences: Difference[]): RefChange[] {
  const directories = new Set(differences.flatMap(({ path }) => (isInGit(path) && REF.exec(path)?.[1]) || []));
  const kinds = new Map(differences.map(({ path, before }) => [path, before?.kind]));
  const treeFor = (path: string) =>
    kinds.has(path) || lineage(path).some((above) => kinds.get(above) === 'file') ? then : now;
  const undone: Files = {
    read: (path) => treeFor(path).read(path),
    filesUnder: (directory) =>
      [then, now].flatMap((tree) => tree.filesUnder(directory).filter((path) => treeFor(path) === tree)),
  };
  return [...directories].flatMap((directory) => {
    const [from, to] = [refsIn(now, directory), refsIn(undone, directory)];
    return [...new Set([...from.keys(), ...to.keys()])]
      .map((name) => ({ directory, name, from: from.get(name), to: to.get(name) }))
      .filter((change) => change.from !== change.to);
  });
}

function refsIn(files: Files, directory: string): Refs {
  return readRefs(
    (path) => files.read(`${directory}/${path}`),
    (below) => files.filesUnder(`${directory}/${below}`).map((path) => path.slice(directory.length + 1)),
  );
}

/** The part of a git directory that is a linked worktree's own. */
export function isWorktreeEntry(path: string): boolean {
  return WORKTREE.test(path);
}

/** The git directories that would not work with one tree's configuration and the other's history. */
export function indivisibleRepositories(then: StoredTree, now: StoredTree, differences: Difference[]): string[] {
  const formatOf = (tree: StoredTree, path: string) => tree.read(path)?.toString().match(FORMAT)?.join() ?? '';
  // A submodule's name may have slashes, so the depth of a directory under modules/ does not tell what it is.
  const isInSubmodule = (directory: string) =>
    lineage(parentOf(directory))
      .filter((above) => above.length > directory.lastIndexOf('/modules/') && above.includes('.git/modules/'))
      .some((above) => then.entry(`${above}/HEAD`) ?? now.entry(`${above}/HEAD`));
  const found = differences.flatMap(({ path, before, after }) => {
    const directory = marksRepository(path) ? parentOf(path) : path;
    const hasHead = (tree: StoredTree) => tree.entry(`${directory}/HEAD`) !== undefined;
    if (WORKTREE.test(directory)) return hasHead(then) && !hasHead(now) ? directory : [];
    if (!REPOSITORY.test(directory) || isInSubmodule(directory)) return [];
    const isOneSided = directory === path ? !before || !after : hasHead(then) !== hasHead(now);
    const isConverted = nameOf(path) === 'config' && formatOf(then, path) !== formatOf(now, path);
    return isOneSided || isConverted ? directory : [];
  });
  return [...new Set(found)];
}

/** A new worktree may be the user's, and lie outside the workspace. Without its entry it would be no repository. */
export function newWorktrees(differences: Difference[]): string[] {
  return differences.flatMap(({ path, before }) => (!before && WORKTREE.test(path) ? path : []));
}
