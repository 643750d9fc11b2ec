import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Paths } from '../../config/paths.ts';
import { messageOf } from '../../errors.ts';
import type { TaskStatus } from '../../protocol/task-status.ts';
import { collect } from '../../sandbox/remote.ts';
import type { Caller } from '../../sandbox/target.ts';
import { hostGit } from '../../sandbox/tasks/checkout.ts';
import { tasksOf, withTasks } from '../../sandbox/tasks/store.ts';
import { namesIn } from '../../system/files.ts';
import { ifIntact } from '../../workspace/snapshots/objects.ts';
import type { Work } from '../../workspace/tasks/progress.ts';
import { type Task, TaskStore } from '../../workspace/tasks/store.ts';
import { tokensOf } from '../usage.ts';
import { warnIfUnfinished } from './applies.ts';
import { mergeIntoCheckout } from './merge.ts';
import { changesOf, localWorkOf, sandboxOf } from './review.ts';
import { taskState } from './state.ts';

/** The oldest first. */
export async function listTasks(caller: Caller, workspace: string): Promise<TaskStatus[]> {
  const tasks = tasksOf(caller.paths, workspace).list();
  // Side by side, since a cluster may be far away.
  const problems = await Promise.all(tasks.map((task) => collected(caller, task)));
  const all: TaskStatus[] = [];
  for (const [at, task] of tasks.entries()) all.push(await statusAfter(caller, task, problems[at]));
  return all.sort((one, other) => one.created.localeCompare(other.created));
}

export async function statusOf(caller: Caller, task: Task): Promise<TaskStatus> {
  return statusAfter(caller, task, await collected(caller, task));
}

/** Gives what kept its work from being fetched. */
function collected(caller: Caller, task: Task): Promise<string | undefined> {
  return collect(caller, sandboxOf(caller, task), 'work').then(() => undefined, messageOf);
}

/** A fault in one task spoils only its own row. */
async function statusAfter(caller: Caller, task: Task, problem: string | undefined): Promise<TaskStatus> {
  const { name, store } = task;
  const { workspace } = store;
  const files = sandboxOf(caller, task);
  const status: TaskStatus = {
    ...{ name, workspace, sandbox: files.id, ...taskState(files) },
    ...{ created: task.created, from: null, tokens: tokensOf(files), changes: null },
  };
  if (problem !== undefined) return { ...status, problem };
  try {
    return await withTasks(caller, store, async () => {
      const work = await localWorkOf(caller, task);
      const { from = null, tokensBefore } = work.origin;
      warnIfUnfinished(caller, work);
      return { ...status, from, tokens: status.tokens - tokensBefore, changes: measure(caller, work) };
    });
  } catch (error) {
    return { ...status, problem: messageOf(error) };
  }
}

export function measure(caller: Caller, work: Work): TaskStatus['changes'] {
  const changes = changesOf(work, work.edits, true).filter(({ renamedTo }) => renamedTo === undefined);
  const hunks = changes.map(({ patch = '' }) => patch.slice(patch.indexOf('\n@@') >>> 0));
  const count = (sign: RegExp) => hunks.reduce((sum, text) => sum + (text.match(sign)?.length ?? 0), 0);
  const { conflicts } = mergeIntoCheckout(work, hostGit(caller, work.task.store.workspace), work.edits);
  return {
    files: changes.length,
    added: count(/\n\+/g),
    removed: count(/\n-/g),
    conflicts: conflicts.map(({ path }) => path),
  };
}

/** The tasks of workspaces that have been moved or deleted, which no `lea tasks` there can find. */
export function orphanedTasks({ state }: Paths): { workspace: string; name: string; copy: string }[] {
  const directory = join(state, 'tasks');
  return namesIn(directory).flatMap((id) =>
    new TaskStore(join(directory, id), '').list().flatMap((task) => {
      const workspace = ifIntact(() => task.origin())?.layout.workspace;
      return workspace === undefined || existsSync(workspace) ? [] : { workspace, name: task.name, copy: task.copy };
    }),
  );
}
