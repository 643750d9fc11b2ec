import { dirname, join } from 'node:path';
import { recordedCluster } from '../../backends/select.ts';
import { LeaError, messageOf } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import { placeFiles } from '../../sandbox/identity.ts';
import { removeSandbox, stopSandbox } from '../../sandbox/lifecycle.ts';
import { discardRemote } from '../../sandbox/remote.ts';
import { isRemote, readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { hostGit } from '../../sandbox/tasks/checkout.ts';
import { withTasks } from '../../sandbox/tasks/store.ts';
import { namesIn } from '../../system/files.ts';
import { ownWorktrees, strandedCommits } from '../../workspace/tasks/branch.ts';
import { removeCopy } from '../../workspace/tasks/copy.ts';
import { writtenBy } from '../../workspace/tasks/extras.ts';
import { inwardOnly } from '../../workspace/tasks/repositories.ts';
import { sweep } from '../../workspace/tasks/sweep.ts';
import { audit } from '../audit/record.ts';
import { taskEvent } from './applies.ts';
import { howToFetch, ignoredResults, type TaskTarget, workOf } from './review.ts';
import { discarded, unsaved } from './standing.ts';
import { taskState } from './state.ts';

/** What would be lost with a task, in words. */
export function lossesOf(caller: Caller, target: TaskTarget): Promise<string[]> {
  return withTasks(caller, target.task.store, () => losses(caller, target));
}

export function howToKeep(target: TaskTarget): string {
  return `To take its changes: lea apply ${target.task.name}\n${howToFetch(target)}`;
}

/** Deletes a task, its sandbox and its home, and keeps its log. Without `discards`, only if nothing would be lost. */
export function dropTask(caller: Caller, target: TaskTarget, discards: boolean): Promise<void> {
  const { task, files, place } = target;
  const requireNoLoss = async () => {
    const lost = discards ? [] : await losses(caller, target);
    if (lost.length === 0) return;
    const fix = `${howToKeep(target)}\nTo discard it: lea drop ${task.name} --yes`;
    throw new LeaError(`The task ${task.name} was not dropped, since it has ${lost.join('; and ')}.`, fix);
  };
  return withTasks(caller, task.store, async () => {
    await requireNoLoss();
    // Work that is to be discarded need not be within reach.
    const isOnCluster = isRemote(readState(files));
    const stopping = stopSandbox(caller, files).catch((error) =>
      isOnCluster && discards ? false : Promise.reject(error),
    );
    // A run may have begun and ended meanwhile.
    if (await stopping) await requireNoLoss();
    const remains = await discardRemote(caller, files).then(() => undefined, messageOf);
    await audit(caller.paths, taskEvent(target, 'drop'));
    await removeSandbox(caller, files, false);
    for (const path of namesIn(files.directory).map((name) => join(files.directory, name))) {
      if (path !== files.log) removeCopy(path);
    }
    removeCopy(dirname(placeFiles(caller.paths, place).home));
    task.end();
    sweep(task.store);
    if (remains === undefined) return;
    const cause = `The task ${task.name} is dropped, but its pods and volumes may still be on the cluster: ${remains}`;
    throw new LeaError(cause, 'Once it can be reached, run: lea prune');
  });
}

async function losses(caller: Caller, { task, files }: TaskTarget): Promise<string[]> {
  const isGoing = !['new', 'done', 'failed'].includes(taskState(files).state);
  try {
    const work = await workOf(caller, task);
    const [unapplied, gone] = [await unsaved(caller, work), discarded(caller, work)];
    const isWritten = writtenBy(task);
    const stranded = work.leftOut.filter((one) => one.why !== 'special' && isWritten(one.path)).map(({ path }) => path);
    const ignored = await ignoredResults(caller, work);
    const where = recordedCluster(files.directory) ? 'on the cluster' : `in ${task.copy}`;
    const host = { git: hostGit(caller, task.store.workspace), env: {}, ledgers: files.ledgers };
    const commits = await strandedCommits(work, inwardOnly(task, host));
    const worktrees = ownWorktrees(work, inwardOnly(task, host));
    return [
      ...(isGoing ? ['a run that has not ended'] : []),
      ...(unapplied.length > 0 ? [`changes that were not applied, to ${some(unapplied.map(({ path }) => path))}`] : []),
      ...(stranded.length > 0 ? [`files that cannot be applied, in ${task.copy}: ${some(stranded)}`] : []),
      ...(ignored.length > 0 ? [`files of its own that git ignores, ${where}: ${some(ignored)}`] : []),
      ...(gone.length > 0 ? [`changes that your files no longer have, to ${some(gone.map(({ path }) => path))}`] : []),
      ...(worktrees.length > 0 ? [`worktrees of its own, at ${some(worktrees)}`] : []),
      ...(commits.length > 0 ? [`commits that you lack, in ${some(commits)}`] : []),
    ];
  } catch (error) {
    return [`work that lea cannot read: ${messageOf(error)}`];
  }
}
