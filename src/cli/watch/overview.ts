import type { Caller } from '../../sandbox/target.ts';
import { Overseer, type Overview as Sandboxes } from '../../supervision/overview.ts';
import { TaskRoster, type TaskSummary } from '../../supervision/tasks/roster.ts';

export interface Overview extends Sandboxes {
  tasks: TaskSummary[];
}

/** Gives what tells how the sandboxes and the tasks stand. */
export function oversee(caller: Caller): () => Overview {
  const [overseer, roster] = [new Overseer(caller), new TaskRoster(caller.paths)];
  return () => ({ ...overseer.look(), tasks: roster.summaries() });
}
