import { setTimeout as sleep } from 'node:timers/promises';
import type { Paths } from '../config/paths.ts';
import type { Stops } from '../policy/stops.ts';
import type { RunInfo } from '../protocol/proxy.ts';
import { KILLED } from '../protocol/run-status.ts';
import { refuseIfStopped } from '../supervision/estop/guard.ts';
import { type Activity, readActivity, type Stage, writeActivity } from '../supervision/tasks/activity.ts';
import { isFull, type Ticket, takeTicket } from '../supervision/tasks/queue.ts';
import type { Sandbox } from './sandbox.ts';

const TURN_POLL_MS = 250;
const IDLE_POLL_MS = 1_000;

/** A task's place in the queue, and the record of its runs. It does nothing in a workspace's own monitor. */
export class TaskRuns {
  readonly #sandbox: Sandbox;
  readonly #runs = new Map<string, Activity['runs'][number]>();
  #last: Activity['last'];
  #ticket: Promise<Ticket> | undefined;
  #hasTurn = false;
  #line: { paths: Paths; read(): number; parallel: number } | undefined;

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** For each launch in the task. `read` gives the setting anew, so that a change counts for those who wait. */
  prepare(paths: Paths, parallel: number, read: () => number): void {
    if (!this.#line) setInterval(() => this.#makeRoom(), IDLE_POLL_MS).unref();
    this.#line = { paths, read, parallel };
  }

  /** Counts a run as the task's until `end`. Tells whether it had to wait, which `onQueued` hears first. */
  async enter(paths: Paths, run: RunInfo, gone: AbortSignal, onQueued: (parallel: number) => void): Promise<boolean> {
    this.#count(run);
    this.#ticket ??= takeTicket(paths);
    const ticket = await this.#ticket;
    const hasTurn = () => {
      this.#hasTurn ||= ticket.hasTurn(this.#parallel());
      return this.#hasTurn;
    };
    const isQueued = !hasTurn();
    if (isQueued) this.#runs.set(run.id, { run, stage: 'queued' });
    this.#save();
    if (isQueued) onQueued(this.#parallel());
    while (!hasTurn()) {
      await sleep(TURN_POLL_MS, undefined, { signal: gone }).catch(() => gone.throwIfAborted());
      refuseIfStopped(paths);
    }
    return isQueued;
  }

  /** The same for a run on a cluster, which does its own scheduling. */
  add(run: RunInfo): void {
    this.#count(run);
    this.#saveIfPossible();
  }

  mark(id: string, stage: Stage): void {
    const entry = this.#runs.get(id);
    if (!entry || entry.stage === stage) return;
    entry.stage = stage;
    this.#saveIfPossible();
  }

  markDetached(id: string): void {
    const entry = this.#runs.get(id);
    if (!entry) return;
    entry.run = { ...entry.run, isDetached: true };
    this.#saveIfPossible();
  }

  async end(id: string, exitCode: number, stops: Stops): Promise<void> {
    if (!this.#runs.delete(id)) return;
    this.#last = { run: id, exitCode, ...(exitCode === KILLED && stops.all && { endedBy: 'estop' }) };
    this.#saveIfPossible();
    if (this.#runs.size > 0) return;
    const ticket = this.#ticket;
    [this.#ticket, this.#hasTurn] = [undefined, false];
    (await ticket?.catch(() => undefined))?.giveBack();
    this.#makeRoom();
  }

  #count(run: RunInfo): void {
    this.#last ??= readActivity(this.#sandbox.files).last;
    this.#runs.set(run.id, { run, stage: 'working' });
  }

  /** While other tasks have every turn, an idle sandbox would only hold memory. */
  #makeRoom(): void {
    const sandbox = this.#sandbox;
    if (!this.#line || this.#hasTurn || sandbox.isBusy || sandbox.isAtRest) return;
    if (isFull(this.#line.paths, this.#parallel())) void sandbox.stop('idle', { unlessBusy: true });
  }

  #parallel(): number {
    const line = this.#line;
    try {
      if (line) line.parallel = line.read();
    } catch {
      // The settings may be half edited, and the last good ones hold.
    }
    return line?.parallel ?? 1;
  }

  #save(): void {
    writeActivity(this.#sandbox.files, { runs: [...this.#runs.values()], last: this.#last });
  }

  #saveIfPossible(): void {
    try {
      this.#save();
    } catch {
      // A full disk should not end the runs.
    }
  }
}
