import type { Caller } from '../../sandbox/target.ts';
import { tasksOf, withTasks } from '../../sandbox/tasks/store.ts';
import { measure } from '../../supervision/tasks/list.ts';
import { localWorkOf } from '../../supervision/tasks/review.ts';
import type { Count, CountRequest } from './types.ts';

/** By the task's copy on this machine. */
export function countChanges(caller: Caller, { workspace, name, mostPaths }: CountRequest): Promise<Count> {
  const task = tasksOf(caller.paths, workspace).task(name);
  return withTasks(caller, task.store, async () => {
    const work = await localWorkOf(caller, task);
    return { changes: measure(caller, work), paths: work.edits.slice(0, mostPaths).map(({ path }) => path) };
  });
}
