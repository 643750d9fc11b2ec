import { rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { codeOf } from '../errors.ts';

/*
 * A lock between proxies, which may not see each other's processes: an empty file that its holder keeps touching.
 * One that has gone untouched is never removed to free the lock, which two waiters could both do. They compete to
 * create the next by number, and one wins.
 */

const TOUCH_MS = 1000;
const LAPSE_MS = 10_000;

/** Gives the way to let go, or undefined while another holds it. Throws if no file can be made. */
export function tryLease(path: string): (() => void) | undefined {
  for (let turn = 0; ; turn++) {
    const file = `${path}.${turn}.lock`;
    if (create(file)) return hold(file);
    const touched = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
    // Either way, since the clock may have been set back.
    if (touched === undefined || Math.abs(Date.now() - touched) < LAPSE_MS) return undefined;
  }
}

function create(file: string): boolean {
  try {
    writeFileSync(file, '', { flag: 'wx', mode: 0o600 });
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}

function hold(file: string): () => void {
  const touch = () => orLapse(() => utimesSync(file, new Date(), new Date()));
  // At once too, since the disk may go by another machine's clock.
  touch();
  const timer = setInterval(touch, TOUCH_MS).unref();
  return () => {
    clearInterval(timer);
    orLapse(() => rmSync(file));
  };
}

function orLapse(change: () => void): void {
  try {
    change();
  } catch {
    // The lease then runs out by itself.
  }
}
