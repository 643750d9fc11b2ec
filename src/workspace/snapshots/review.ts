import { randomBytes } from 'node:crypto';
import { DiskFull, isDiskFull, LeaError, messageOf } from '../../errors.ts';
import { plainText, some } from '../../policy/text.ts';
import { digest } from '../../system/digest.ts';
import { isUnder } from '../../system/names.ts';
import { filesInUse } from '../../system/processes.ts';
import type { GitProgram } from '../git/host-git.ts';
import { attribute, type Comparison } from './attribution.ts';
import { type Change, describeChanges } from './changes.ts';
import { contentOf, type Difference } from './compare.ts';
import { databasesAmong } from './databases.ts';
import type { Gap, Head, Snapshot } from './format.ts';
import { holdsRefs, isHistory, refsDiffer } from './git-files.ts';
import { baselineOf, earlierChanges, isUnderWay, nextChange, type Summary, summaryOf } from './history.ts';
import { ifIntact, type Objects } from './objects.ts';
import { requireOthersUnmoved } from './other-checkouts.ts';
import { hasMoved, type RefLeft, requireOwnBranch, restoreHead } from './outside-head.ts';
import { type Restored, restore } from './restore.ts';
import { wasBornBefore } from './status.ts';
import type { SnapshotStore } from './store.ts';
import { MAX_TEXT_BYTES } from './text.ts';
import { type Choice, groupOf, planUndo, type UndoPlan } from './undo-plan.ts';
import { writtenSince } from './written.ts';

export interface Selection extends Choice {
  /** A snapshot's id, or its start. Without it, that of the last run that changed something. */
  to?: string | undefined;
  patch?: boolean | undefined;
  /** Whether to look at every file of the directories that a build makes again, for `written`. */
  searchesRebuilt?: boolean;
  /** Finds the host's git, which is needed only for a git directory outside the workspace. */
  findGit?(): GitProgram;
}

/** A path of which the snapshot holds nothing. */
export interface Uncovered extends Pick<Gap, 'path' | 'why'> {
  /** It was there then, and is not now. */
  gone?: true;
  movedTo?: string | undefined;
  /** Of one that a build makes again: if it has changed since, the entries that have. */
  written?: string[];
}

/** How a workspace differs from a snapshot, and what an undo would do about it. */
export interface Review extends Pick<UndoPlan, 'moves' | 'kept' | 'repositories' | 'refs'> {
  snapshot: Summary;
  changes: Change[];
  /** How many of git's own files are selected. They are not among `changes`. */
  historyFiles: number;
  refsChanged: boolean;
  /** Whether the snapshot has all that its run could change of a git directory outside the workspace. */
  coversHead: boolean;
  /** In such a directory: what is checked out and what is to be, and the refs that have changed and will stay. */
  head: { from: Head | undefined; to: Head } | undefined;
  refsLeft: RefLeft[];
  uncovered: Uncovered[];
  /** What has changed although no run could write it. It is not among `changes`. */
  unwritable: string[];
  /** Earlier runs whose changes are still there, the newest first. */
  earlier: Summary[];
  /** Differs if an undo would do anything else. */
  fingerprint: string;
}

export interface RunReview {
  review: Review;
  /** With `objects`, what the patches can be made from. */
  differences: Difference[];
  objects: Objects;
  /** What it is compared with, unless that is the workspace as it is. */
  until: Summary | undefined;
}

export interface Undone extends Restored {
  /** The snapshot of the workspace as the undo found it. */
  saved: string;
}

export function review(store: SnapshotStore, selection: Selection): Promise<Review> {
  return store.locked(async () => {
    const snapshot = store.find(selection.to ?? (await baselineOf(store)));
    // No patch is made of a larger file, so a review has no need of its copy.
    const comparison = await compareWith(store, snapshot, selection, MAX_TEXT_BYTES);
    const { review } = await describe(store, snapshot, comparison, selection);
    if (selection.searchesRebuilt) await noteWritten(store, review, comparison);
    return review;
  });
}

/** An undo would otherwise look whole while a package that the run has edited is still there. */
async function noteWritten(store: SnapshotStore, { snapshot, uncovered }: Review, { then, now }: Comparison) {
  const since = then.tree.began ?? Date.parse(snapshot.taken);
  const runs = store.list().filter(({ before }) => before === 'run');
  const ended = Math.max(...runs.map((run) => (run.ended ? Date.parse(run.ended) : Infinity)));
  // What was made afresh after the last run is the user's.
  const fresh = now.tree.gaps.filter(({ inode }) => inode && !wasBornBefore(inode, ended));
  const moved = new Set(uncovered.map(({ movedTo }) => movedTo));
  for (const one of uncovered) {
    if (one.why !== 'rebuilt' || one.gone || fresh.some(({ path }) => path === one.path)) continue;
    const wasThere = then.mayHave(one.path) || moved.has(one.path);
    const written = wasThere ? await writtenSince(store.workspace, one.path, since) : [];
    if (written) one.written = written;
  }
}

/** Such as `node_modules (in ms, zod)`. */
export function describeWritten({ uncovered }: Review): string[] {
  return uncovered.flatMap(({ path, written }) =>
    written ? plainText(path) + (written.length > 0 ? ` (in ${some(written, 3)})` : '') : [],
  );
}

/** As `review`, but without what later runs and undos have done, so it is no preview of an undo. */
export function reviewRun(store: SnapshotStore, selection: Selection): Promise<RunReview> {
  return store.locked(async () => {
    const snapshot = store.find(selection.to ?? (await baselineOf(store)));
    const next = await nextChange(store, snapshot);
    const comparison = next
      ? attribute(store, snapshot, [store.treeOf(snapshot), store.treeOf(next)], selection.hidden)
      : await compareWith(store, snapshot, selection, MAX_TEXT_BYTES);
    const described = await describe(store, snapshot, comparison, selection);
    return { ...described, objects: store.objects, until: next && summaryOf(next) };
  });
}

async function describe(store: SnapshotStore, snapshot: Snapshot, comparison: Comparison, selection: Selection) {
  const { then, now, differences, unwritable, displaced, head } = comparison;
  const { paths = [] } = selection;
  for (const path of paths.filter((path) => !then.mayHave(path) && !now.mayHave(path))) {
    throw new LeaError(`${path} is neither in the workspace nor in the snapshot.`, 'See what changed with: lea diff');
  }
  const plan = planUndo(comparison, selection);
  if (selection.git) requireOwnRefs(store, comparison, plan);
  const files = plan.chosen.filter(({ path }) => !isHistory(path));
  const shown = new Set(files.map(({ path }) => path));
  const concerns = ({ path }: { path: string }) =>
    paths.length === 0 || paths.some((chosen) => isUnder(path, chosen) || isUnder(chosen, path));
  const uncovered = new Map<string, Uncovered>();
  for (const { path, why } of [...now.tree.gaps, ...then.tree.gaps]) uncovered.set(path, { path, why });
  for (const { path, why, movedTo } of displaced) uncovered.set(path, { path, why, gone: true, movedTo });
  const review: Review = {
    snapshot: summaryOf(snapshot),
    changes: describeChanges(store, snapshot, files, selection.patch),
    historyFiles: plan.steps.filter(({ path }) => isHistory(path)).length,
    refsChanged:
      refsDiffer(then, now, differences.filter(concerns)) ||
      (concerns({ path: '.git' }) && hasMoved(head, now.tree.head)),
    coversHead: then.tree.head !== undefined || snapshot.only !== undefined,
    uncovered: [...uncovered.values()].filter(concerns).sort((one, other) => (one.path < other.path ? -1 : 1)),
    unwritable: unwritable.filter(concerns).flatMap(({ path }) => (shown.has(path) || isHistory(path) ? [] : path)),
    earlier: await earlierChanges(store, snapshot),
    moves: plan.moves,
    kept: plan.kept,
    repositories: plan.repositories,
    refs: plan.refs,
    head: plan.head && { from: now.tree.head, to: plan.head },
    refsLeft: concerns({ path: '.git' }) ? comparison.refsLeft : [],
    fingerprint: fingerprintOf(plan, comparison),
  };
  return { review, differences: files };
}

/**
 * Takes back just what was reviewed, having first taken a snapshot of it. `begin` is told that snapshot's id before
 * anything is changed, and may give a signal that stops the work.
 */
export function takeBack(
  store: SnapshotStore,
  selection: Selection,
  reviewed: Review,
  begin?: (saved: string) => AbortSignal | undefined,
): Promise<Undone> {
  return store.locked(async () => {
    const starting = store.list().find((one) => one.before === 'run' && isUnderWay(one));
    if (starting) throw new LeaError(`${starting.program} is still running in ${store.workspace}.`, 'Let it finish.');
    const snapshot = store.find(reviewed.snapshot.id);
    const comparison = await compareWith(store, snapshot, selection);
    const plan = planUndo(comparison, selection);
    if (fingerprintOf(plan, comparison) !== reviewed.fingerprint) {
      throw new LeaError('The workspace changed after the preview, so nothing was undone.', 'Run lea undo again.');
    }
    refuseIfInUse(store.workspace, comparison, plan);
    requireOwnRefs(store, comparison, plan);
    const id = randomBytes(6).toString('hex');
    const saved = store.add(comparison.now.tree, { id, before: 'undo', program: 'lea undo' });
    const restored = await restore(store.workspace, store.objects, plan, begin?.(id));
    if (plan.head && !restored.isInterrupted)
      restored.failures.push(...(await putHeadBack(store, plan.head, selection)));
    const isWhole = !selection.paths?.length && !restored.isInterrupted && restored.failures.length === 0;
    store.close({ ...saved, undidTo: isWhole ? snapshot.id : undefined });
    return { saved: id, ...restored };
  });
}

function requireOwnRefs({ outside, objects }: SnapshotStore, { others }: Comparison, { head, refs }: UndoPlan): void {
  if (head && outside) requireOwnBranch(outside, objects, head);
  requireOthersUnmoved(others, refs);
}

async function putHeadBack({ outside, objects }: SnapshotStore, head: Head, { findGit }: Selection) {
  try {
    if (!outside || !findGit) throw new Error('the workspace no longer has that git directory');
    await restoreHead(outside, objects, head, findGit());
    return [];
  } catch (error) {
    return [{ path: 'HEAD', reason: messageOf(error) }];
  }
}

/** What has changed is what an undo overwrites, so its copies must be whole. */
async function compareWith(store: SnapshotStore, snapshot: Snapshot, { hidden }: Selection, copyUpTo?: number) {
  const { objects } = store;
  const then = store.treeOf(snapshot);
  const isCopied = (size: number) => size <= (copyUpTo ?? size);
  const options = { isThorough: true, isCopied: (path: string, size: number) => isCopied(size) || holdsRefs(path) };
  try {
    const now = await store.scanToCompare(then, { ...options, known: store.known() });
    const quick = ifIntact(() => attribute(store, snapshot, [then, now], hidden));
    const copies = quick?.differences.flatMap(({ after }) =>
      after && 'size' in after && isCopied(after.size) ? after : [],
    );
    if (quick && copies?.every(({ content }) => objects.isIntact(content))) return quick;
    // Reading every file mends the damaged copy of any.
    return attribute(store, snapshot, [then, await store.scanToCompare(then, options)], hidden);
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    // Half a scan must not keep the disk full.
    store.sweep();
    throw new DiskFull(objects.directory);
  }
}

/** A program that has a database open would go on with some old files and some new. */
function refuseIfInUse(workspace: string, { then }: Comparison, { steps }: UndoPlan): void {
  const databases = databasesAmong(steps.map(({ path }) => path));
  const groups = new Set(
    steps
      .map(({ group }) => group)
      .filter((group) => databases.has(group) || then.folders.get(group)?.weight !== undefined),
  );
  const user = groups.size > 0 && filesInUse(workspace).find(({ path }) => groups.has(groupOf(then, path)));
  if (!user) return;
  throw new LeaError(
    `${user.program} (process ${user.pid}) has ${user.path} open, so nothing was undone.`,
    'Stop that program and run lea undo again, or take back only other files: lea undo PATH...',
  );
}

/** An editor's git may refresh the index while the user reads the preview. */
function fingerprintOf({ steps, moves, head }: UndoPlan, { now }: Comparison): string {
  const leaving = hasMoved(head, now.tree.head) && [now.tree.head?.branch, now.tree.head?.commit];
  const telling = steps.filter(({ path }) => !isHistory(path) || holdsRefs(path));
  return digest(
    JSON.stringify([moves, leaving, telling.map(({ path, after }) => [path, after?.kind, contentOf(after)])]),
  );
}
