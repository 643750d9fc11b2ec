import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { LeaError } from '../../errors.ts';
import { isWithin, overlaps } from '../../policy/paths.ts';
import { hiddenNow, storedCheckout } from '../../sandbox/checkout/stored.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { knownSandboxes } from '../../sandbox/record.ts';
import { currentRuns } from '../../sandbox/state.ts';
import type { Caller, SandboxTarget } from '../../sandbox/target.ts';
import { hostGitProgram } from '../../sandbox/tasks/checkout.ts';
import { tasksOf, withTasks } from '../../sandbox/tasks/store.ts';
import { writeStored } from '../../system/files.ts';
import { telling, withLock } from '../../system/lock.ts';
import { gitDirectoryAt } from '../../workspace/git/worktree.ts';
import { requireDirectory } from '../../workspace/locate.ts';
import { type Summary, summaryOf, withOutcomes } from '../../workspace/snapshots/history.ts';
import {
  type Review,
  type RunReview,
  review,
  reviewRun,
  type Selection,
  takeBack,
  type Undone,
} from '../../workspace/snapshots/review.ts';
import { noSnapshots, SnapshotStore } from '../../workspace/snapshots/store.ts';
import { choosing } from '../../workspace/tasks/progress.ts';
import { auditOrWarn } from '../audit/record.ts';
import { rewindApplies } from '../tasks/applies.ts';
import {
  beginUndo,
  describeInterruption,
  dropUnfinishedUndo,
  logInterruption,
  readUnfinishedUndo,
  type UnfinishedUndo,
  undoEvent,
} from './unfinished.ts';

/** The newest first. */
export async function listSnapshots(target: SandboxTarget): Promise<Summary[]> {
  if (!existsSync(target.files.snapshots)) return [];
  const store = storeOf(target);
  if (!existsSync(store.workspace)) return store.list().map(summaryOf);
  return store.locked(async () => {
    const all: Summary[] = [];
    for await (const snapshot of withOutcomes(store)) all.push(summaryOf(snapshot));
    return all;
  });
}

export function hasRunSnapshot(target: SandboxTarget): boolean {
  return (
    existsSync(target.files.snapshots) &&
    storeOf(target)
      .list()
      .some(({ before }) => before === 'run')
  );
}

export function damagedSnapshots(target: SandboxTarget): string[] {
  return existsSync(target.files.snapshots) ? storeOf(target).damaged() : [];
}

export function reviewWorkspace(target: SandboxTarget, selection: Selection): Promise<Review> {
  const { place, files } = target;
  requireDirectory(place.workspace);
  return review(storeOf(target), { ...selection, hidden: hiddenNow(place.workspace, files) });
}

/** Without `run`, of the one that `lea diff` goes by. */
export function reviewOneRun(target: SandboxTarget, run: string | undefined): Promise<RunReview> {
  const { place, files } = target;
  requireDirectory(place.workspace);
  return reviewRun(storeOf(target), { to: run, hidden: hiddenNow(place.workspace, files) });
}

/**
 * Holds the sandbox's lock, so that no run starts in the middle. `listen` is called as the first file is about to
 * change, and gives the signal that interrupts the work.
 */
export function undoWorkspace(
  caller: Caller,
  target: SandboxTarget,
  selection: Selection,
  reviewed: Review,
  listen: () => AbortSignal,
): Promise<Undone> {
  const { files, place } = target;
  const { paths = [], git = false } = selection;
  const to = reviewed.snapshot.id;
  const tasks = tasksOf(caller.paths, place.workspace);
  const undo = async () => {
    requireNoRun(caller, target);
    const earlier = readUnfinishedUndo(files);
    const isResumed = earlier?.to === to && settles(earlier, selection, to);
    let begun: UnfinishedUndo | undefined;
    const begin = (saved: string) => {
      const signal = listen();
      rewindApplies(tasks, reviewed.snapshot, new Set(reviewed.changes.map(({ path }) => path)), choosing(paths));
      const wayBack = isResumed ? earlier.wayBack : saved;
      begun = beginUndo(files, { workspace: place.workspace, to, paths, git, wayBack });
      return signal;
    };
    const hidden = hiddenNow(place.workspace, files);
    const findGit = () => hostGitProgram(caller, place.workspace);
    const undone = await takeBack(storeOf(target), { ...selection, hidden, findGit }, reviewed, begin);
    if (begun && undone.isInterrupted) {
      await logInterruption(caller, files, begun);
      const { cause, fix } = describeInterruption(begun);
      throw new LeaError(cause, fix);
    }
    if (git && isWhole(paths) && undone.failures.length === 0) await abandonOperations(files, reviewed);
    if (earlier && !settles(earlier, selection, to)) writeStored(files.undo, earlier);
    else dropUnfinishedUndo(files);
    await auditOrWarn(caller, undoEvent(files, to, undone.failures.length === 0 ? 'changed' : 'failed'));
    return { ...undone, saved: begun?.wayBack ?? undone.saved };
  };
  return withLock(files.lock, () => withTasks(caller, tasks, undo), telling(caller.report, `finish with ${files.id}`));
}

/** Whether git's part is among the paths. */
export function isWhole(paths: string[]): boolean {
  return paths.length === 0 || paths.some((path) => ['', '.git'].includes(path));
}

/** A run's stopped rebase never comes out, so no snapshot has it. Aborted later, it would move the branch again. */
function abandonOperations(files: SandboxFiles, { snapshot }: Review): Promise<void> {
  return withLock(files.gitLock, () => storedCheckout(files)?.carrier?.abandonSince(Date.parse(snapshot.taken)));
}

/** An undo that finds nothing to do still settles one that was killed after its last file, or before its first. */
export function settleUndo({ files }: SandboxTarget, selection: Selection, { snapshot }: Review): void {
  const earlier = readUnfinishedUndo(files);
  if (earlier && settles(earlier, selection, snapshot.id)) dropUnfinishedUndo(files);
}

/** For a git directory outside the workspace of which the snapshot has nothing, as after `git init --separate-git-dir`. */
export function outsideGitLeft(
  { place: { workspace } }: SandboxTarget,
  { paths = [] }: Selection,
  { snapshot, coversHead }: Review,
): { cause: string; fix: string } | undefined {
  const directory = gitDirectoryAt(workspace);
  if (coversHead || directory === undefined || isWithin(directory, workspace) || !isWhole(paths)) return undefined;
  return {
    cause:
      "Commits, refs and the index cannot be taken back, since the snapshot has nothing of this workspace's git directory.",
    fix: `Find the last commit from before ${snapshot.program} ran with: git reflog --date=iso
Then run: git reset COMMIT
A branch that a run rewrote or deleted is listed by: git for-each-ref refs/lea/replaced`,
  };
}

/** Whether an undo to `to` covers all that an unfinished one may have touched. */
function settles(earlier: UnfinishedUndo, { paths = [], git }: Selection, to: string): boolean {
  const isSame = [earlier.to, earlier.wayBack].includes(to) && isDeepStrictEqual(paths, earlier.paths);
  return (paths.length === 0 || isSame) && (git === true || !earlier.git);
}

/** A run in a workspace above or below this one writes to the same files. */
export function requireNoRun({ paths }: Caller, { place: { workspace } }: SandboxTarget): void {
  for (const { files, record } of knownSandboxes(paths)) {
    const other = record.place.workspace;
    const [run] = record.place.task === undefined && overlaps(other, workspace) ? currentRuns(files) : [];
    if (!run) continue;
    throw new LeaError(
      `${run.program} is still running in ${other}.`,
      `Let it finish, or end it with: lea kill ${run.id}`,
    );
  }
}

function storeOf({ files, place }: SandboxTarget): SnapshotStore {
  if (!existsSync(files.snapshots)) throw noSnapshots();
  return new SnapshotStore(files.snapshots, place.workspace, place.git);
}
