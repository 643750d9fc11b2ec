import { mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { lockPath, type Paths } from '../../config/paths.ts';
import { ifPresent, namesIn } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import { identify, isAlive } from '../../system/processes.ts';

/*
 * All of a user's tasks stand in one line, from their first run until their last has ended, and the first few work. A
 * ticket is a numbered link that names its monitor, so the ticket of one that has died counts for nothing.
 */

type State = Pick<Paths, 'state'>;

export interface Ticket {
  /** Whether fewer than `parallel` tasks are ahead of it. */
  hasTurn(parallel: number): boolean;
  giveBack(): void;
}

/** Under a lock, so that no ticket ever appears ahead of one that exists. */
export function takeTicket(paths: State): Promise<Ticket> {
  return withLock(lockPath(paths, 'queue'), () => {
    mkdirSync(directoryOf(paths), { recursive: true, mode: 0o700 });
    const taken = numbersIn(paths);
    for (const number of taken) if (holderOf(paths, number) === undefined) giveBack(paths, number);
    const mine = Math.max(0, ...taken) + 1;
    const { pid, birth } = identify(process.pid);
    symlinkSync(`${pid} ${birth}`, pathOf(paths, mine));
    return {
      hasTurn: (parallel) => !hasAtLeast(paths, parallel, (number) => number < mine),
      giveBack: () => giveBack(paths, mine),
    };
  });
}

/** Whether other monitors' tasks leave no turn free. */
export function isFull(paths: State, parallel: number): boolean {
  return hasAtLeast(paths, parallel, (number) => holderOf(paths, number) !== process.pid);
}

/** It stops counting there, since every task in a long line asks again and again. */
function hasAtLeast(paths: State, count: number, counts: (number: number) => boolean): boolean {
  let found = 0;
  return numbersIn(paths).some((number) => counts(number) && holderOf(paths, number) && ++found >= count);
}

function holderOf(paths: State, number: number): number | undefined {
  const [pid, ...birth] = ifPresent(() => readlinkSync(pathOf(paths, number)))?.split(' ') ?? [];
  return pid && isAlive({ pid: Number(pid), birth: birth.join(' ') }) ? Number(pid) : undefined;
}

function giveBack(paths: State, number: number): void {
  rmSync(pathOf(paths, number), { force: true });
}

function numbersIn(paths: State): number[] {
  return namesIn(directoryOf(paths)).map(Number).filter(Number.isInteger);
}

function pathOf(paths: State, number: number): string {
  return join(directoryOf(paths), String(number));
}

function directoryOf({ state }: State): string {
  return join(state, 'queue');
}
