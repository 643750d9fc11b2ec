import { mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, LeaError } from '../errors.ts';
import { ifPresent } from './files.ts';
import { identify, isAlive } from './processes.ts';
import type { Reporter } from './reporter.ts';

/*
 * A lock is a directory of numbered turns, and the highest turn says who holds it. A dead holder's turn is never
 * removed to free the lock, which two waiters could both do; they compete to create the next turn, and one wins.
 * A turn is a symbolic link, since that is created with its content in one step.
 */

const FREE = 'free';
const PATIENCE_MS = 5_000;

export type Release = () => void;

export interface Waiting {
  /** Told once, if the wait grows long, who holds the lock. */
  onWait?(holder: number): void;
  timeoutMs?: number;
}

/** Runs `work` while no other process, and no other call, holds the lock. */
export async function withLock<T>(
  directory: string,
  work: () => T | Promise<T>,
  { onWait, timeoutMs }: Waiting = {},
): Promise<T> {
  const start = performance.now();
  const holder = () => lockHolder(directory) ?? 0;
  let told = false;
  let release = tryLock(directory);
  for (; !release; release = tryLock(directory)) {
    const waited = performance.now() - start;
    if (waited > (timeoutMs ?? Number.POSITIVE_INFINITY)) {
      throw new LeaError(`another lea, process ${holder()}, is busy with it`, 'Let that one finish, or end it.');
    }
    if (waited > PATIENCE_MS && !told) onWait?.(holder());
    told = waited > PATIENCE_MS;
    await sleep(5 + Math.random() * 20);
  }
  try {
    return await work();
  } finally {
    release();
  }
}

export function tryLock(directory: string): Release | undefined {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const last = lastTurn(directory);
  if (holderOf(directory, last) !== undefined) return undefined;

  const { pid, birth } = identify(process.pid);
  const mine = last + 1;
  if (!createTurn(directory, mine, `${pid} ${birth}`)) return undefined;
  // A slow process can recreate a turn that has been cleared away since it looked.
  const all = turns(directory);
  if (all.some((turn) => turn > mine)) return undefined;
  for (const turn of all) if (turn < mine) rmSync(join(directory, String(turn)), { force: true });
  return () => createTurn(directory, mine + 1, FREE);
}

/** The id of the process that holds a lock. */
export function lockHolder(directory: string): number | undefined {
  return ifPresent(() => holderOf(directory, lastTurn(directory)));
}

function turns(directory: string): number[] {
  return readdirSync(directory).map(Number).filter(Number.isInteger);
}

function lastTurn(directory: string): number {
  return Math.max(0, ...turns(directory));
}

function holderOf(directory: string, turn: number): number | undefined {
  const [pid, ...birth] = (ifPresent(() => readlinkSync(join(directory, String(turn)))) ?? FREE).split(' ');
  return pid !== FREE && isAlive({ pid: Number(pid), birth: birth.join(' ') }) ? Number(pid) : undefined;
}

function createTurn(directory: string, turn: number, holder: string): boolean {
  try {
    symlinkSync(holder, join(directory, String(turn)));
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}

/** For a wait with no end but the other's: says once whom it is for. */
export function telling(report: Reporter, what: string): Waiting {
  return { onWait: (holder) => report.note(`waiting for another lea, process ${holder}, to ${what}`) };
}
