import { lineage, parentOf } from '../../system/names.ts';
import { compare, type Difference } from './compare.ts';
import type { Folder, Gap, Head, Outcome, Snapshot } from './format.ts';
import { isHistory, refsDiffer } from './git-files.ts';
import type { Objects } from './objects.ts';
import { changesOf, type OtherCheckout, otherCheckouts } from './other-checkouts.ts';
import { findRefsLeft, hasMoved, type RefLeft } from './outside-head.ts';
import { wasBornBefore } from './status.ts';
import type { StoredTree } from './stored-tree.ts';

/* Which of the differences between two trees can be a run's doing. */

/** What the earlier tree left out, and is no longer in its place. */
export interface Displaced extends Gap {
  movedTo?: string | undefined;
}

export interface Comparison {
  then: StoredTree;
  now: StoredTree;
  /** Those that a run could have made. */
  differences: Difference[];
  /** Those that no run could. */
  unwritable: Difference[];
  displaced: Displaced[];
  others: OtherCheckout[];
  /** What was checked out then, if the git directory lies outside and the run could have changed that. */
  head: Head | undefined;
  refsLeft: RefLeft[];
}

/** `hidden` are the files that a run would not see if it started now. */
export function attribute(
  { workspace, objects }: { workspace: string; objects: Objects },
  snapshot: Snapshot,
  [then, now]: [StoredTree, StoredTree],
  hidden: string[] = [],
): Comparison {
  // A mount goes along when a run moves a directory above it.
  const hasStayed = (path: string) => {
    const [was, is] = [then, now].map(({ folders }) => folders.get(parentOf(path)));
    return !was || (is !== undefined && was.inode === is.inode);
  };
  const mounts = new Map(snapshot.writable?.filter(([path]) => hasStayed(path)));
  const ended = snapshot.ended === undefined ? Number.POSITIVE_INFINITY : Date.parse(snapshot.ended);
  const only = snapshot.only && new Set(snapshot.only);
  const isMountedWritable = (path: string) =>
    only?.has(path) ?? lineage(path).flatMap((step) => mounts.get(step) ?? [])[0] ?? true;
  const couldBeWritten = ({ path, before, after }: Difference) => {
    // One that was not there to be hidden from this run has been hidden from every later one.
    const wasHidden = before ? !snapshot.writable : after?.inode !== undefined && !wasBornBefore(after.inode, ended);
    if (hidden.includes(path) && wasHidden) return false;
    const [was, is] = [then, now].map(({ folders }) => folders.get(parentOf(path)));
    const isInClosedDirectory = isOthers(was) && was?.inode !== undefined && was.inode === is?.inode;
    return isMountedWritable(path) && !(isInClosedDirectory && (!before || !after || isOthers(before)));
  };
  const head = only ? undefined : then.tree.head;
  const all = compare(objects, then.tree, now.tree);
  const others = otherCheckouts(workspace, then, now);
  const unwritable = new Set([...all.filter((difference) => !couldBeWritten(difference)), ...changesOf(others, all)]);
  return {
    then,
    now,
    differences: all.filter((difference) => !unwritable.has(difference)),
    unwritable: [...unwritable],
    displaced: displacedGaps(then, now).filter(({ path }) => isMountedWritable(path)),
    others,
    head,
    refsLeft: findRefsLeft(objects, head, now.tree.head),
  };
}

/** A directory counts only if nothing in it does. */
export function outcomeOf({ then, now, differences, displaced, head, refsLeft }: Comparison): Outcome {
  const paths = differences.map(({ path }) => path).filter((path) => !isHistory(path));
  const parents = new Set(paths.filter(Boolean).map(parentOf));
  return {
    changed: paths.filter((path) => !parents.has(path)).length + displaced.length,
    refsChanged: refsDiffer(then, now, differences) || hasMoved(head, now.tree.head) || refsLeft.length > 0,
  };
}

function displacedGaps(then: StoredTree, now: StoredTree): Displaced[] {
  const places = new Map(now.tree.gaps.flatMap(({ inode, path }) => (inode ? [[inode, path]] : [])));
  return then.tree.gaps.flatMap((gap) => {
    const isThere = now.mayHave(gap.path) && !(gap.why === 'rebuilt' && now.entry(gap.path));
    if (gap.why === 'special' || isThere) return [];
    return { ...gap, movedTo: gap.inode === undefined ? undefined : places.get(gap.inode) };
  });
}

/** A run has the user's id and no privileges, even if that is root's. */
export function isOthers(access: Pick<Folder, 'uid' | 'mode'> | undefined): boolean {
  return access !== undefined && access.uid !== process.getuid?.() && (access.mode & 0o022) === 0;
}
