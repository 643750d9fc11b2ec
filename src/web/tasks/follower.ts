import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { describeChoice } from '../../backends/select.ts';
import { OutputTail } from '../../protocol/output-log.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { readRecord } from '../../sandbox/record.ts';
import { collect, type Wanted } from '../../sandbox/remote.ts';
import { isRemote, readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { runDirectory } from '../../supervision/runs/records.ts';
import { readActivity, type Stage } from '../../supervision/tasks/activity.ts';
import { sandboxOf } from '../../supervision/tasks/review.ts';
import { summariseTask } from '../../supervision/tasks/roster.ts';
import { tokensOf } from '../../supervision/usage.ts';
import type { Task } from '../../workspace/tasks/store.ts';
import type { Failure, TaskRow } from '../api.ts';
import { failureOf } from '../method.ts';
import type { Count } from '../review/types.ts';
import { lastLines } from './last-lines.ts';
import { isCountDue, type LastCount } from './recount.ts';

const CHECKOUT_MS = 3_000;
const CLUSTER = { againMs: 10_000, patienceMs: 10_000 };
const SLOW: Failure = { cause: 'The cluster is slow to answer.', fix: 'lea keeps trying.' };

export const MOST_WATCHED = 100;

export type Counter = (task: Task) => Promise<Count & Pick<LastCount, 'tookMs'>>;

/** One task's row. What is slow to learn is learnt in the background, and shows at a later look. */
export class TaskFollower {
  readonly #caller: Caller;
  readonly #task: Task;
  readonly #files: SandboxFiles;
  readonly #counter: Counter;
  readonly #created: string;
  #tokensBefore: number | undefined;
  #output: { run: string; tail: OutputTail; lines: string[] } | undefined;
  #count: (Count & LastCount) | undefined;
  #checkout = { stamp: '', againAt: 0 };
  #isBusy = false;
  #reachAt = 0;
  #unreached: Failure | undefined;

  constructor(caller: Caller, task: Task, counter: Counter) {
    this.#caller = caller;
    this.#task = task;
    this.#files = sandboxOf(caller, task);
    this.#counter = counter;
    this.#created = task.created;
  }

  /** A fault spoils only this row. `heldOf` gives what the task has applied that waits for `lea accept`. */
  look(heldOf: (task: Task) => string[]): TaskRow {
    const files = this.#files;
    const row: TaskRow = {
      ...summariseTask(this.#caller.paths, this.#task),
      ...{ created: this.#created, output: [], tokens: null, held: [], isAtPrompt: false, isCounted: false },
      ...{ changes: this.#count?.changes ?? null, problem: this.#count?.problem, unreached: this.#unreached },
    };
    try {
      const { runs } = readActivity(files);
      const { run, stage } = runs.find((each) => each.run.id === row.run) ?? {};
      const backend = readRecord(files)?.backend;
      row.place = backend && (row.isOnCluster ? describeChoice(backend) : backend.name);
      [row.program, row.isAtPrompt] = [run?.program, stage === 'waiting'];
      const stages = runs.map((each) => each.stage);
      // An apply, a sync and an undo each write its progress.
      const own = JSON.stringify([row.state, row.run, stages, stampOf(this.#task.progress)]);
      this.#catchUp(row, own, stages);
      row.isCounted = !stages.includes('working') && this.#count?.stamp === own + this.#checkout.stamp;
      row.output = row.run === null ? [] : this.#outputOf(row.run);
      this.#tokensBefore ??= this.#task.origin()?.tokensBefore;
      row.tokens = tokensOf(files) - (this.#tokensBefore ?? 0);
      row.held = heldOf(this.#task);
    } catch (error) {
      row.problem = failureOf(error);
    }
    return row;
  }

  #outputOf(run: string): string[] {
    if (this.#output?.run !== run)
      this.#output = { run, tail: new OutputTail(runDirectory(this.#files, run)), lines: [] };
    const bytes = this.#output.tail.readIfGrown();
    if (bytes) this.#output.lines = lastLines(bytes);
    return this.#output.lines;
  }

  #catchUp({ isOnCluster }: TaskRow, own: string, stages: Stage[]): void {
    const now = performance.now();
    if (this.#isBusy || (this.#unreached && now < this.#reachAt)) return;
    if (now >= this.#checkout.againAt) this.#stampCheckout(this.#count?.paths ?? []);
    const isWorking = stages.includes('working');
    const isDue = isCountDue(this.#count, { stamp: own + this.#checkout.stamp, now, isWorking, isOnCluster });
    const isAway = now >= this.#reachAt && (this.#unreached || isRemote(readState(this.#files)));
    if (!isDue && !isAway) return;
    this.#isBusy = true;
    void (isDue ? this.#recount(own, stages.includes('waiting')) : this.#reach('logs')).finally(() => {
      this.#isBusy = false;
    });
  }

  async #recount(own: string, isAtPrompt: boolean): Promise<void> {
    // Before it takes its turn, so that a cluster which is away delays no other task.
    if (!(await this.#reach('work'))) return;
    const { paths: watched = [] } = this.#count ?? {};
    const before = this.#stampCheckout(watched);
    const count = await this.#counter(this.#task);
    // An edit during the count must not pass for counted.
    const isSteady = before === this.#stampCheckout(watched);
    const stamp = isSteady ? own + this.#stampCheckout(count.paths) : '';
    const isUnwatched = isAtPrompt || count.changes === null || count.paths.length === MOST_WATCHED;
    this.#count = { ...count, stamp, at: performance.now(), isUnwatched };
  }

  /** It does nothing for a task that is not on a cluster. */
  async #reach(wanted: Wanted): Promise<boolean> {
    const slow = setTimeout(() => {
      this.#unreached ??= SLOW;
    }, CLUSTER.patienceMs);
    this.#unreached = await collect(this.#caller, this.#files, wanted).then(() => undefined, failureOf);
    clearTimeout(slow);
    this.#reachAt = performance.now() + CLUSTER.againMs;
    return !this.#unreached;
  }

  #stampCheckout(paths: string[]): string {
    const stamp = paths.map((path) => stampOf(join(this.#task.store.workspace, path))).join();
    this.#checkout = { stamp, againAt: performance.now() + CHECKOUT_MS };
    return stamp;
  }
}

function stampOf(path: string): number {
  try {
    return lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;
  } catch {
    return 0;
  }
}
