import { openBackend, recordedCluster } from '../../backends/select.ts';
import { LeaError } from '../../errors.ts';
import type { FileChange, PathAndReason, TaskDiff } from '../../protocol/task-status.ts';
import { type SandboxFiles, sandboxFiles, sandboxId } from '../../sandbox/identity.ts';
import { readRecord, withWritable } from '../../sandbox/record.ts';
import { collect } from '../../sandbox/remote.ts';
import { type Caller, findTarget, type SandboxOptions, type SandboxTarget } from '../../sandbox/target.ts';
import { noSuchTask, tasksOf, withTasks } from '../../sandbox/tasks/store.ts';
import { isUnder } from '../../system/names.ts';
import { describeChanges } from '../../workspace/snapshots/changes.ts';
import { ignoredData } from '../../workspace/tasks/extras.ts';
import { choosing, noteShown, readWork, type Work } from '../../workspace/tasks/progress.ts';
import type { Task } from '../../workspace/tasks/store.ts';
import { type Edit, isProgram, isSameFile } from '../../workspace/tasks/trees.ts';
import { warnIfUnfinished } from './applies.ts';
import { noteMerges } from './standing.ts';

const WHY_LEFT_OUT: Record<string, string> = {
  hidden: 'it has the name of a hidden file',
  ignored: 'git ignores it',
  special: 'it is a pipe, a socket or a device',
  'too large': 'it is over 2 GiB',
  unreadable: 'it cannot be read',
};

export interface TaskTarget extends SandboxTarget {
  task: Task;
}

/** A task keeps the settings file that it was launched with, unless another is named. */
export function findTask(
  caller: Caller,
  name: string,
  options: Pick<SandboxOptions, 'workspace' | 'config'>,
): TaskTarget {
  const target = findTarget(caller, { ...options, task: name });
  const task = tasksOf(caller.paths, target.place.workspace).task(name);
  if (!task.exists) throw noSuchTask(task);
  const configFile = target.overrides.configFile ?? readRecord(target.files)?.overrides.configFile;
  return { ...target, overrides: { ...target.overrides, configFile }, task };
}

export function sandboxOf({ paths }: Caller, { store, name }: Task): SandboxFiles {
  return sandboxFiles(paths, sandboxId(store.workspace, name));
}

export function withWork<T>(caller: Caller, task: Task, use: (work: Work) => T | Promise<T>): Promise<T> {
  return withTasks(caller, task.store, async () => use(await workOf(caller, task)));
}

/** The caller holds the lock. */
export async function workOf(caller: Caller, task: Task): Promise<Work> {
  await collect(caller, sandboxOf(caller, task), 'work');
  return localWorkOf(caller, task);
}

/** The same, for a task whose files have just been fetched if it is on a cluster. */
export async function localWorkOf(caller: Caller, task: Task): Promise<Work> {
  const origin = task.origin();
  if (!origin) throw noSuchTask(task);
  await noteMerges(caller, task);
  return readWork(task, origin);
}

export interface DiffChoice {
  paths: string[];
  patch: boolean;
  risky: boolean;
}

/** What has not been applied. `lea apply` goes by what this has shown. */
export function diffTask(caller: Caller, { task }: TaskTarget, { paths, patch, risky }: DiffChoice): Promise<TaskDiff> {
  return withWork(caller, task, async (work) => {
    const leftOut = await leftOutOf(caller, work, paths);
    requirePaths(work, paths, leftOut);
    warnIfUnfinished(caller, work);
    const isChosen = choosing(paths);
    const changes = changesOf(work, work.edits.filter(isChosen), patch).filter(
      ({ risks }) => !risky || risks.length > 0,
    );
    const shown = new Set(changes.map(({ path }) => path));
    noteShown(work, risky ? ({ path }) => shown.has(path) : isChosen);
    return { task: task.name, changes, leftOut };
  });
}

/** On a cluster, what is left out need not be in the task's copy. */
export function requirePaths({ task, base, now }: Work, paths: string[], leftOut: PathAndReason[]): void {
  const stray = paths.find((path) => !base.has(path) && !now.mayHave(path) && !leftOut.some(touching([path])));
  if (stray !== undefined)
    throw new LeaError(`The task ${task.name} has no ${stray}.`, `See what it changed: lea diff --task ${task.name}`);
}

export function changesOf({ objects, task }: Work, edits: Edit[], withPatch: boolean): FileChange[] {
  const changes = describeChanges({ objects, workspace: task.store.workspace }, {}, asShown(edits), withPatch);
  return changes.map(({ afterRun: _, ...change }) => change);
}

/** A task's files have the permissions that its umask gave them, and those are not applied. */
export function asShown(edits: Edit[]): Edit[] {
  const plain = (entry: Edit['after']) =>
    entry?.kind === 'file' ? { ...entry, mode: isProgram(entry) ? 0o755 : 0o644 } : entry;
  return edits.map(({ path, before, after }) => ({ path, before: plain(before), after: plain(after) }));
}

/** From one task's files to another's, wherever either has worked. */
export function editsAcross(from: Work, to: Work): Edit[] {
  const worked = [from, to].flatMap(({ edits, progress }) => [...edits, ...progress.applied]);
  return [...new Set(worked.map(({ path }) => path))]
    .sort()
    .map((path) => ({ path, before: from.now.entry(path), after: to.now.entry(path) }))
    .filter(({ before, after }) => !isSameFile(before, after));
}

export async function leftOutOf(caller: Caller, work: Work, paths: string[] = []): Promise<PathAndReason[]> {
  const ignored = (await ignoredResults(caller, work)).map((path) => ({
    path: path.replace(/\/$/, ''),
    why: 'ignored',
  }));
  return [...work.leftOut, ...ignored]
    .filter(touching(paths))
    .map(({ path, why }) => ({ path, why: WHY_LEFT_OUT[why] ?? why }));
}

/** What is chosen, or holds something that is. */
function touching(paths: string[]): (one: { path: string }) => boolean {
  return (one) => choosing(paths)(one) || paths.some((path) => isUnder(path, one.path));
}

export function howToFetch({ task: { name, copy }, files }: TaskTarget): string {
  return recordedCluster(files.directory)
    ? `To fetch what cannot be applied: lea run --task ${name} tar -c PATH... >files.tar`
    : `Copy what cannot be applied from ${copy}`;
}

/** What a task has written that git ignores, and that nothing makes again. */
export async function ignoredResults(caller: Caller, work: Work): Promise<string[]> {
  const { id, directory } = sandboxOf(caller, work.task);
  const cluster = recordedCluster(directory);
  const backend = cluster && (await openBackend(cluster, withWritable(caller)));
  return ignoredData(work, await backend?.remote?.leftBehind(id));
}
