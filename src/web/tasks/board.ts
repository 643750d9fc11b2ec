import type { Caller } from '../../sandbox/target.ts';
import { TaskRoster } from '../../supervision/tasks/roster.ts';
import { withReporter } from '../../system/reporter.ts';
import { oneAtATime, pacer } from '../../system/waiting.ts';
import { type HeldEdit, joinHeld, readHeld } from '../../workspace/tasks/held.ts';
import type { Task, TaskStore } from '../../workspace/tasks/store.ts';
import type { TaskRow } from '../api.ts';
import { failureOf } from '../method.ts';
import { ReviewProcess } from '../review/process.ts';
import type { Count } from '../review/types.ts';
import { type Counter, MOST_WATCHED, TaskFollower } from './follower.ts';

export const LOOK_MS = 500;

/** Every task's row, made once for all tabs. Nothing is done while no tab looks. */
export class TaskBoard {
  readonly #caller: Caller;
  readonly #roster: TaskRoster;
  readonly #counter: Counter;
  #followers = new Map<string, TaskFollower>();
  #latest: Promise<TaskRow[]> | undefined;

  constructor(caller: Caller, count = counterOf(caller)) {
    this.#caller = withReporter(caller, { note() {}, warn() {} });
    this.#roster = new TaskRoster(caller.paths);
    const inTurn = oneAtATime();
    this.#counter = (task) =>
      inTurn(async () => {
        const start = performance.now();
        return { ...(await count(task)), tookMs: performance.now() - start };
      });
  }

  look(): Promise<TaskRow[]> {
    const forget = () => {
      this.#latest = undefined;
    };
    this.#latest ??= this.#rows().finally(() => setTimeout(forget, LOOK_MS).unref());
    return this.#latest;
  }

  async #rows(): Promise<TaskRow[]> {
    const held = new Map<TaskStore, HeldEdit[]>();
    const heldOf = ({ store, name }: Task) => {
      const edits = held.get(store) ?? joinHeld(readHeld(store));
      held.set(store, edits);
      return edits.flatMap(({ task, path }) => (task === name ? path : []));
    };
    const [followers, rows, pace] = [new Map<string, TaskFollower>(), [] as TaskRow[], pacer()];
    for (const task of this.#roster.tasks()) {
      // A name can be dropped and used again between two looks.
      const key = `${task.directory} ${task.created}`;
      const follower = this.#followers.get(key) ?? new TaskFollower(this.#caller, task, this.#counter);
      followers.set(key, follower);
      rows.push(follower.look(heldOf));
      await pace();
    }
    this.#followers = followers;
    return rows;
  }
}

/** In a process of its own, so that no count holds up a review. It never throws. */
function counterOf(caller: Caller): (task: Task) => Promise<Count> {
  const reviewer = new ReviewProcess(caller);
  return ({ name, store: { workspace } }) =>
    reviewer
      .call('count', { workspace, name, mostPaths: MOST_WATCHED })
      .catch((error) => ({ changes: null, paths: [], problem: failureOf(error) }));
}
