import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Paths } from '../../config/paths.ts';
import { messageOf } from '../../errors.ts';
import type { TaskStatus } from '../../protocol/task-status.ts';
import { sandboxFiles, sandboxId } from '../../sandbox/identity.ts';
import type { Caller } from '../../sandbox/target.ts';
import { hostGit } from '../../sandbox/tasks/checkout.ts';
import { tasksOf } from '../../sandbox/tasks/store.ts';
import { namesIn } from '../../system/files.ts';
import { ifIntact } from '../../workspace/snapshots/objects.ts';
import type { Work } from '../../workspace/tasks/progress.ts';
import { type Task, TaskStore } from '../../workspace/tasks/store.ts';
import { tokensOf } from '../usage.ts';
import { warnIfUnfinished } from './applies.ts';
import { mergeIntoCheckout } from './merge.ts';
import { changesOf, withWork } from './review.ts';
import { taskState } from './state.ts';

/** The oldest first. */
export async function listTasks(caller: Caller, workspace: string): Promise<TaskStatus[]> {
  const all: TaskStatus[] = [];
  for (const task of tasksOf(caller.paths, workspace).list()) all.push(await statusOf(caller, task));
  return all.sort((one, other) => one.created.localeCompare(other.created));
}

/** A fault in one task spoils only its own row. */
export async function statusOf(caller: Caller, task: Task): Promise<TaskStatus> {
  const { name, store } = task;
  const { workspace } = store;
  const files = sandboxFiles(caller.paths, sandboxId(workspace, name));
  const status: TaskStatus = {
    ...{ name, workspace, sandbox: files.id, ...taskState(files) },
    ...{ created: task.created, from: null, tokens: tokensOf(files), changes: null },
  };
  try {
    return await withWork(caller, task, (work) => {
      const { from = null, tokensBefore } = work.origin;
      warnIfUnfinished(caller, work);
      return { ...status, from, tokens: status.tokens - tokensBefore, changes: measure(caller, work) };
    });
  } catch (error) {
    return { ...status, problem: messageOf(error) };
  }
}

function measure(caller: Caller, work: Work): TaskStatus['changes'] {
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
