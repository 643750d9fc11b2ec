import { lockPath, type Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import { telling, withLock } from '../../system/lock.ts';
import { type Task, TaskStore } from '../../workspace/tasks/store.ts';
import { tasksDirectory } from '../identity.ts';
import type { Caller } from '../target.ts';

export function tasksOf(paths: Paths, workspace: string): TaskStore {
  return new TaskStore(tasksDirectory(paths, workspace), workspace);
}

/** Whoever makes, reads, applies or drops one of a workspace's tasks does it in here. Their runs go on meanwhile. */
export function withTasks<T>({ paths, report }: Caller, store: TaskStore, work: () => T | Promise<T>): Promise<T> {
  const lock = lockPath(paths, store.lockName);
  return withLock(lock, work, telling(report, 'finish with the tasks'));
}

export function noSuchTask({ store, name }: Task): LeaError {
  const names = store.list().map((task) => task.name);
  const fix = names.length > 0 ? `It has: ${some(names)}` : `Start one with: lea --task ${name} claude`;
  return new LeaError(`${store.workspace} has no task named ${name}.`, fix);
}
