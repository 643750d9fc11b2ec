import { randomBytes } from 'node:crypto';
import { loadSettings } from '../../config/load.ts';
import { LeaError, messageOf } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import type { ApplyResult, BranchResult, SyncResult } from '../../protocol/task-status.ts';
import { scopeOf } from '../../sandbox/read-only.ts';
import { currentRuns, isRemote, readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { UsersCheckout } from '../../sandbox/tasks/checkout.ts';
import { withTasks } from '../../sandbox/tasks/store.ts';
import { telling } from '../../system/lock.ts';
import { lineage } from '../../system/names.ts';
import type { Scope } from '../../workspace/snapshots/format.ts';
import { SnapshotStore } from '../../workspace/snapshots/store.ts';
import { StoredTree } from '../../workspace/snapshots/stored-tree.ts';
import { makeBranches, strandedCommits } from '../../workspace/tasks/branch.ts';
import { draftOf } from '../../workspace/tasks/files.ts';
import { joinHeld, readHeld } from '../../workspace/tasks/held.ts';
import { choosing, type Work, workToApply, writeProgress } from '../../workspace/tasks/progress.ts';
import { inwardOnly } from '../../workspace/tasks/repositories.ts';
import { type Edit, isSameFile } from '../../workspace/tasks/trees.ts';
import { audit } from '../audit/record.ts';
import { watchApply } from '../risks/applied.ts';
import { finishApply, taskEvent } from './applies.ts';
import { mergeIntoCheckout, mergeIntoTask } from './merge.ts';
import { changesOf, leftOutOf, requirePaths, type TaskTarget, withWork, workOf } from './review.ts';
import { discarded, withoutApplied } from './standing.ts';
import { heldTest, holdingRules, refusals, takingBack } from './vetting.ts';

/** What an apply would do, and the very versions of the task's files that it would take. */
export interface Preview extends ApplyResult {
  edits: Edit[];
}

export interface ApplyChoice {
  paths: string[];
  /** The user will be shown what is later than the last diff, with its patches, and asked. So that is taken too. */
  isAsked: boolean;
  /** Also what has been applied before, if the checkout has nothing left of it. */
  again?: boolean | undefined;
  /** Just these versions, which the caller has shown, in place of what `lea diff` last showed. */
  shown?: Edit[] | undefined;
}

/** First finishes an apply that was cut short. */
export function previewApply(
  caller: Caller,
  target: TaskTarget,
  { paths, isAsked, again, shown }: ApplyChoice,
): Promise<Preview> {
  const { task } = target;
  return withTasks(caller, task.store, async () => {
    if (await finishApply(caller, target)) caller.report.note(`finished an apply of ${task.name} that was cut short`);
    let work = await workOf(caller, task);
    const leftOut = await leftOutOf(caller, work, paths);
    requirePaths(work, paths, leftOut);
    const gone = discarded(caller, work).filter(choosing(paths));
    if (gone.length > 0 && again) {
      writeProgress(task, { ...withoutApplied(work.progress, gone), reviewed: undefined });
      work = await workOf(caller, task);
    } else if (gone.length > 0) {
      caller.report.note(
        `applied before, and no longer in your files: ${namesOf(gone)}; to take that too, add --again`,
      );
    }
    const { later, edits: reviewed } = shown ? stillToApply(work, shown) : workToApply(work, paths);
    const chosen = isAsked ? work.edits.filter(choosing(paths)) : reviewed;
    const users = usersOf(caller, target);
    const spared = await takingBack(
      work,
      users,
      chosen.filter(({ path }) => !paths.includes(path)),
    );
    const isTaken = ({ path }: Edit) => !spared.some((one) => one.path === path);
    const { edits, refused, conflicts, held } = await plan(work, users, chosen.filter(isTaken));
    if ((await strandedCommits(work, inwardOnly(task, users.host))).includes('stash')) {
      caller.report.warn(`${task.name} has stashed changes. Any of yours that are among them show as removed`);
    }
    const patched = changesOf(work, edits, isAsked && later.length > 0);
    return {
      outcome: conflicts.length > 0 ? 'conflict' : edits.length > 0 ? 'applied' : 'nothing',
      changes: patched.map(({ patch, ...change }) =>
        patch && later.includes(change.path) ? { ...change, patch } : change,
      ),
      conflicts,
      held: held.map(({ path }) => path),
      leftOut: [...spared, ...refused, ...leftOut],
      later,
      isUndoable: false,
      edits,
    };
  });
}

/** An edit whose base has moved since, by an apply or a sync, would no longer do what was shown. */
function stillToApply({ task, base, now, objects }: Work, shown: Edit[]): ReturnType<typeof workToApply> {
  const edits = shown.filter(({ path, after }) => !isSameFile(base.entry(path), after));
  const stale = edits.filter(
    ({ path, before, after }) => !isSameFile(base.entry(path), before) || (after && !objects.isIntact(after.content)),
  );
  if (stale.length > 0) {
    const cause = `Nothing was applied, since what was shown of ${task.name} is out of date: ${namesOf(stale)}.`;
    throw new LeaError(cause, 'Compare again.');
  }
  return {
    edits,
    later: edits.filter(({ path, after }) => !isSameFile(now.entry(path), after)).map(({ path }) => path),
  };
}

/** Merges just what was previewed, whatever the task has done since, with the checkout as it is now. */
export function applyPreviewed(caller: Caller, target: TaskTarget, { edits, ...shown }: Preview): Promise<ApplyResult> {
  const { task } = target;
  return withWork(caller, task, async (work) => {
    const { progress, base, objects } = work;
    const users = usersOf(caller, target);
    const planned = await plan(work, users, edits);
    const { conflicts, writes, held } = planned;
    const isAsShown = ({ path, before, after }: Edit) =>
      isSameFile(base.entry(path), before) && (!after || objects.isIntact(after.content));
    if (
      planned.refused.length > 0 ||
      !edits.every(isAsShown) ||
      progress.applies.some(({ unfinished }) => unfinished)
    ) {
      throw new LeaError('Things have changed since the preview, so nothing was applied.', 'Run lea apply again.');
    }
    if (conflicts.length > 0) return { ...shown, outcome: 'conflict', conflicts };

    await audit(caller.paths, taskEvent(target, 'apply'));
    const scope = scopeOf(loadSettings(caller.paths, target.overrides, target.place).settings.workspace);
    const snapshot =
      writes.length > 0 ? await snapshotBefore(caller, users, { name: task.name, scope }, writes) : undefined;
    const apply = {
      time: snapshot?.taken ?? new Date().toISOString(),
      snapshot: snapshot?.id,
      edits,
      unfinished: { writes, held },
    };
    // What stays in the task must not keep a later apply from taking what is new.
    const settled = new Set([...edits, ...shown.leftOut].map(({ path }) => path));
    const reviewed = progress.reviewed?.filter(({ path }) => !settled.has(path));
    writeProgress(task, { ...progress, reviewed, applies: [...progress.applies, apply] });
    const { workspace } = task.store;
    const noteRisks =
      snapshot &&
      watchApply(
        users.files,
        { run: snapshot.id, program: snapshot.program, workspace, started: snapshot.taken },
        writes.map(({ path }) => path),
      );
    const failures = (await finishApply(caller, target)) ?? [];
    noteRisks?.();
    if (failures.length === 0) return { ...shown, held: held.map(({ path }) => path), isUndoable: writes.length > 0 };
    throw new LeaError(
      `Could not write ${some(failures.map(({ path, reason }) => `${path} (${reason})`))}.`,
      `The rest is applied. Clear the cause and run it again, or take it back: lea undo`,
    );
  });
}

/** Touches no file of the checkout. */
export function applyAsBranch(caller: Caller, target: TaskTarget, name: string): Promise<BranchResult> {
  const { task } = target;
  return withWork(caller, task, async (work) => {
    const { progress, origin, edits } = work;
    if (origin.layout.repositories.length === 0) {
      throw new LeaError(`--branch needs a repository, and ${task.store.workspace} is none.`, 'Leave it out.');
    }
    const options = await holdingRules(work, usersOf(caller, target));
    const { repositories, kept, tips } = await makeBranches(work, name, options, caller.report.warn);
    if (repositories.length === 0) {
      const fix = `To commit its files: lea run --task ${task.name} sh -c 'git add -A && git commit -m MESSAGE'\nTo take them as they are: lea apply ${task.name}`;
      throw new LeaError(`The task ${task.name} has made no commit.`, fix);
    }
    const others = progress.branches.filter((branch) => branch.name !== name);
    writeProgress(task, {
      ...progress,
      branches: [...others, { name, time: new Date().toISOString(), tips, edits: kept }],
    });
    await audit(caller.paths, taskEvent(target, 'branch'));
    const committed = new Set(kept.map(({ path }) => path));
    const { later } = workToApply(work, []);
    if (later.length > 0) caller.report.warn(`changed since lea diff last showed the task: ${some(later)}`);
    return { repositories, uncommitted: edits.flatMap(({ path }) => (committed.has(path) ? [] : path)) };
  });
}

/** The way on from a conflict. */
export function syncTask(caller: Caller, target: TaskTarget): Promise<SyncResult> {
  return withTasks(caller, target.task.store, async () => {
    refuseIfWorkingElsewhere(target);
    await finishApply(caller, target);
    const users = usersOf(caller, target);
    await audit(caller.paths, taskEvent(target, 'sync'));
    const work = await workOf(caller, target.task);
    // The task may have the last copy, which a sync would take for something that the user has deleted.
    const gone = discarded(caller, work);
    if (gone.length === 0) return mergeIntoTask(work, users);
    writeProgress(target.task, withoutApplied(work.progress, gone));
    caller.report.note(`no longer in your files, so the task's to apply again: ${namesOf(gone)}`);
    return mergeIntoTask(await workOf(caller, target.task), users);
  });
}

/** Files go to a cluster as a run starts, and one that is going could undo the merge unseen. */
function refuseIfWorkingElsewhere({ task, files }: TaskTarget): void {
  const [run] = isRemote(readState(files)) ? currentRuns(files) : [];
  if (!run) return;
  const fix = `Wait for it with lea wait ${run.id}, or end it with lea kill ${run.id}`;
  throw new LeaError(`The task ${task.name} has a run going on the cluster, so it cannot take your changes now.`, fix);
}

function namesOf(edits: Edit[]): string {
  return some(edits.map(({ path }) => path));
}

function usersOf(caller: Caller, target: TaskTarget): UsersCheckout {
  return new UsersCheckout(caller, target, loadSettings(caller.paths, target.overrides, target.place));
}

async function plan(work: Work, users: UsersCheckout, chosen: Edit[]) {
  const refused = refusals(work, users, chosen);
  const refusedPaths = new Set(refused.map(({ path }) => path));
  const edits = chosen.filter(({ path }) => !refusedPaths.has(path));
  const { writes, conflicts } = mergeIntoCheckout(work, users.host.git, edits);
  const isHeldAnew = heldTest(work, await holdingRules(work, users));
  const waiting = new Set(joinHeld(readHeld(work.task.store)).map(({ path }) => path));
  const isHeld = (write: Edit) => waiting.has(write.path) || isHeldAnew(write);
  return { edits, refused, conflicts, held: writes.filter(isHeld), writes: writes.filter((write) => !isHeld(write)) };
}

/** One by which `lea undo` takes back these writes, and nothing that the user does elsewhere. */
function snapshotBefore(
  caller: Caller,
  { files, view }: UsersCheckout,
  { name, scope }: { name: string; scope: Scope },
  writes: Edit[],
) {
  const store = new SnapshotStore(files.snapshots, view.workspace);
  const take = async () => {
    const tree = await store.scan(scope).catch((error) => {
      store.sweep();
      const cause = `Nothing was applied, since there can be no snapshot to undo it by: ${messageOf(error)}`;
      throw new LeaError(cause, `Clear the cause, or take the task's commits: lea apply ${name} --branch NAME`);
    });
    const then = new StoredTree(store.objects, tree);
    const uncovered = writes.filter(({ path }) => then.gapAround(path)).map(({ path }) => path);
    if (uncovered.length > 0) {
      const cause = `Nothing was applied, since lea undo could not take back ${some(uncovered)}.`;
      throw new LeaError(cause, `Apply only the rest: lea apply ${name} PATH...`);
    }
    if (writes.some(({ path, before }) => !isSameFile(then.entry(path), before))) {
      throw new LeaError('The checkout changed just now, so nothing was applied.', 'Run lea apply again.');
    }
    const only = [...new Set(writes.flatMap(({ path }) => [...lineage(path).slice(0, -1), draftOf(path)]))];
    return store.add(tree, { id: randomBytes(6).toString('hex'), before: 'run', program: `lea apply ${name}`, only });
  };
  return store.locked(take, telling(caller.report, 'finish with the snapshots'));
}
