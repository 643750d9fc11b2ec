import { LeaError } from '../errors.ts';
import { isAlive, type ProcessIdentity, sendSignal } from '../system/processes.ts';
import { listChildren, statOf, type Thread, threadsOf } from './process-tree.ts';

const SETTLE_MS = 3_000;
/** How long the children of a process that is slow to stop may run on. */
const PARENT_MS = 100;
const PATROL_MS = 50;
/** The kernel itself can wake a process once, when its group is orphaned. */
const WAKINGS = 2;

interface Stopped {
  started: number;
  /** It has been seen still since it was last signalled. */
  isStill: boolean;
  wakings: number;
}

/** Pauses the processes of a PID namespace with SIGSTOP, where there is no cgroup to freeze. */
export class SignalPause {
  readonly #init: ProcessIdentity;
  readonly #includesInit: boolean;
  /** Parents first. What was stopped already, as by Ctrl-Z, is not here, and so stays stopped. */
  readonly #stopped = new Map<number, Stopped>();
  #patrol: NodeJS.Timeout | undefined;

  /** An init that is root's takes no signal from the user. */
  constructor(init: ProcessIdentity, { includesInit }: { includesInit: boolean }) {
    this.#init = init;
    this.#includesInit = includesInit;
  }

  /** It blocks, since whatever else this process did meanwhile would be time for the sandbox to run. */
  pause(): void {
    // A timer or a file's notice can send SIGCONT, with no process running.
    this.#patrol ??= setInterval(() => (isAlive(this.#init) ? this.#sweep(0) : this.#forget()), PATROL_MS).unref();
    const deadline = performance.now() + SETTLE_MS;
    // Twice the same, since a process that forks and exits can hand its child to a parent that has been passed.
    for (let earlier: string | undefined; performance.now() < deadline; ) {
      const { seen, isStill } = this.#sweep(PARENT_MS, deadline);
      if (isStill && seen === earlier) return;
      earlier = seen;
    }
    throw new LeaError("The sandbox's processes could not be paused.", 'End them with: lea stop');
  }

  /** Children first, so that no parent finds one stopped. */
  resume(): void {
    for (const [pid, { started }] of [...this.#stopped].reverse()) {
      if (statOf(pid).started === started) sendSignal(pid, 'SIGCONT');
    }
    this.#forget();
  }

  #forget(): void {
    clearInterval(this.#patrol);
    this.#patrol = undefined;
    this.#stopped.clear();
  }

  /** A generation at a time, since a parent that still runs would see its child stop. */
  #sweep(patienceMs: number, deadline = Number.POSITIVE_INFINITY): { seen: string; isStill: boolean } {
    const seen: number[] = [];
    let isStill = true;
    const first = isAlive(this.#init) ? [this.#init.pid] : [];
    let generation = this.#includesInit ? first : first.flatMap(listChildren);
    for (; generation.length > 0; generation = generation.flatMap(listChildren)) {
      seen.push(...generation);
      let awake = generation.filter((pid) => this.#stop(pid));
      isStill &&= awake.length === 0;
      const until = Math.min(deadline, performance.now() + patienceMs);
      while (awake.length > 0 && performance.now() < until) {
        awake = awake.filter((pid) => threadsOf(pid).some(isAwake));
        if (awake.length > 0) nap();
      }
    }
    return { seen: seen.join(), isStill };
  }

  /** Tells whether it was awake. */
  #stop(pid: number): boolean {
    const threads = threadsOf(pid);
    const awake = threads.find(isAwake);
    const known = this.#stopped.get(pid);
    const isWaiting = threads.some(({ state }) => state === 'D');
    if (!awake && (known || !isWaiting || threads.some(({ state }) => state === 'T'))) {
      // One that waits may not have the signal, if it was woken meanwhile.
      if (known && isWaiting) sendSignal(pid, 'SIGSTOP');
      else if (known) known.isStill = true;
      return false;
    }
    const wakings = (known?.wakings ?? 0) + Number(known?.isStill ?? false);
    this.#stopped.set(pid, { started: statOf(pid).started, isStill: false, wakings });
    // A signal that went to a thread in vfork waits there, and bars another until SIGCONT clears it.
    if (known && isWaiting) sendSignal(pid, 'SIGCONT');
    sendSignal(awake?.id ?? pid, wakings > WAKINGS ? 'SIGKILL' : 'SIGSTOP');
    return true;
  }
}

/** A thread that waits in the kernel meets the signal before it runs again. */
function isAwake({ state }: Thread): boolean {
  return !'TtZXD'.includes(state);
}

/** Leaves the processor to the process that is to stop. */
function nap(): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.1);
}
