import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

const BREATH_MS = 250;

/** Whether `condition` came true in time. It is checked often at first, then less. */
export async function waitUntil(condition: () => boolean | Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const start = performance.now();
  while (!(await condition())) {
    const waited = performance.now() - start;
    if (waited > timeoutMs) return false;
    await sleep(Math.min(100, 2 + waited / 50));
  }
  return true;
}

/** Like `Promise.all`, but nothing is still under way when it fails, so cleaning up can begin. */
export async function allDone(tasks: Promise<unknown>[]): Promise<void> {
  const failed = (await Promise.allSettled(tasks)).find((result) => result.status === 'rejected');
  if (failed) throw failed.reason;
}

/** What a promise gives, or undefined if that takes too long. */
export function within<T>(timeoutMs: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, timeoutMs, undefined);
    promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Gives a queue, in which each piece of work starts when the last has ended, however that went. */
export function oneAtATime(): <T>(work: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (work) => {
    const done = last.then(work);
    last = done.catch(() => {});
    return done;
  };
}

/** Lets timers run during long synchronous work: a sandbox is kept alive by one. */
export function pacer(): () => Promise<void> | undefined {
  let breathed = performance.now();
  return () => {
    if (performance.now() - breathed < BREATH_MS) return undefined;
    breathed = performance.now();
    return setImmediate();
  };
}
