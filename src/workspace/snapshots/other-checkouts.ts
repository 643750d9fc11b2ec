import { dirname, resolve } from 'node:path';
import { LeaError } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { isUnder, lineage, parentOf } from '../../system/names.ts';
import { targetOf } from '../git/ref-files.ts';
import { labelOf } from '../git/ref-plan.ts';
import { readRefs } from '../git/refs.ts';
import type { Difference } from './compare.ts';
import { isHistory, isWorktreeEntry, type RefChange } from './git-files.ts';
import type { StoredTree } from './stored-tree.ts';

/*
 * A worktree that lies outside the workspace keeps its index, its branch and its commits in a git directory that lies
 * inside. No run can change those, and no snapshot has the files that go with them, so an undo leaves them alone.
 */

const NOTE = /(^|\/)\.git\/worktrees\/[^/]+\/(gitdir|rebase-(merge|apply)\/head-name)$/s;
const MAX_NOTE_BYTES = 4096;

export interface OtherCheckout {
  /** Where its files are. */
  root: string;
  /** The git directory that it shares. Like `entry`, by its path in the workspace. */
  repository: string;
  entry: string;
  /** The one that is checked out, or that a stopped rebase is to move. */
  branch: string | undefined;
}

/** Besides the refs, these are what `otherCheckouts` reads. */
export function describesWorktree(path: string): boolean {
  return NOTE.test(path);
}

export function otherCheckouts(workspace: string, then: StoredTree, now: StoredTree): OtherCheckout[] {
  return [...now.folders.keys()].filter(isWorktreeEntry).flatMap((entry) => {
    const read = (name: string) => now.read(`${entry}/${name}`);
    const text = (name: string) =>
      (now.entry(`${entry}/${name}`)?.size ?? 0) <= MAX_NOTE_BYTES ? read(name)?.toString().trim() : undefined;
    const repository = parentOf(parentOf(entry));
    const pointer = text('gitdir');
    const root = pointer && dirname(resolve(workspace, entry, pointer));
    if (!root || isWithin(root, workspace) || !then.entry(`${repository}/HEAD`)) return [];
    const rebased = text('rebase-merge/head-name') ?? text('rebase-apply/head-name');
    return { root, repository, entry, branch: targetOf(readRefs(read, () => []).get('HEAD')) ?? rebased };
  });
}

/** Any new object may be one of theirs. The new directories above what is theirs count too. */
export function changesOf(others: OtherCheckout[], differences: Difference[]): Difference[] {
  const own = others.flatMap(({ repository, entry, branch }) =>
    branch ? [entry, `${repository}/${branch}`, `${repository}/logs/${branch}`] : entry,
  );
  const stores = others.flatMap(({ repository }) => [`${repository}/objects`, `${repository}/lfs`]);
  const isIn = (places: string[], path: string) => places.some((place) => isUnder(path, place));
  const isTheirs = ({ path, before }: Difference) =>
    (isIn(own, path) || (!before && isIn(stores, path))) && isHistory(path);
  const theirs = new Set(differences.filter(isTheirs).map(({ path }) => path));
  const above = new Set([...theirs].flatMap(lineage));
  return differences.filter(({ path, before }) => theirs.has(path) || (!before && above.has(path)));
}

/** Packed refs and a reftable hold many branches in one file, which cannot go back for some and stay for others. */
export function requireOthersUnmoved(others: OtherCheckout[], changes: RefChange[]): void {
  for (const { root, repository, branch } of others) {
    if (branch === undefined) continue;
    const shared = changes.filter((change) => change.directory === repository);
    if (shared.some(({ name, to }) => name === 'HEAD' && targetOf(to) === branch)) throw branchIsTaken(root);
    if (!shared.some(({ name }) => name === branch)) continue;
    throw new LeaError(
      `git's refs cannot go back without the ${labelOf(branch)}, which is checked out in ${root}, so nothing was undone.`,
      'Leave out --git. Then find the commit to go back to with git reflog, and run: git reset COMMIT',
    );
  }
}

export function branchIsTaken(root: string): LeaError {
  return new LeaError(
    `The snapshot's branch is now checked out in ${root}, so nothing was undone.`,
    'Switch that checkout to another branch, or leave out --git.',
  );
}
