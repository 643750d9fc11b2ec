import { executionAsyncResource } from 'node:async_hooks';
import { access } from 'node:fs';

/* What a long-lived process does about faults of Node's own. */

const NUDGE_MS = 1_000;

/**
 * Some glibcs can lose the signal that wakes Node's pool of threads (their bug 25847). The job then waits for the next
 * one, which a process that does little there might never bring.
 */
export function nudgeThreadPool(): void {
  setInterval(() => access('/', () => {}), NUDGE_MS).unref();
}

/**
 * Streams make one of Node's tick objects for each event. If a collection in an idle process finds none, V8 forgets their
 * shape, and makes them the slow way from then on. This keeps one.
 */
export function keepTicksFast(): void {
  process.nextTick(() => {
    const tick = executionAsyncResource();
    process.once('exit', () => tick);
  });
}
