import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { parseProcessStat } from '../policy/process-stat.ts';
import { childrenOf } from '../system/processes.ts';

/* Linux only. A process that has gone has no threads and no children. */

export interface Thread {
  id: number;
  /** The kernel's letter: `R` runs, `S` sleeps, `T` is stopped, `D` waits and takes no signal. */
  state: string;
}

export function threadsOf(pid: number): Thread[] {
  return threadIds(pid).flatMap((id) => {
    const stat = read(`/proc/${pid}/task/${id}/stat`);
    return stat ? { id, state: stat.charAt(stat.lastIndexOf(')') + 2) } : [];
  });
}

export function statOf(pid: number): ReturnType<typeof parseProcessStat> {
  return parseProcessStat(read(`/proc/${pid}/stat`));
}

/** Not every kernel keeps these lists, which spare a look at each process of the host. */
export function listChildren(pid: number): number[] {
  if (!existsSync('/proc/thread-self/children')) return childrenOf(pid);
  return threadIds(pid).flatMap((id) => read(`/proc/${pid}/task/${id}/children`).match(/\d+/g)?.map(Number) ?? []);
}

function threadIds(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/task`).map(Number);
  } catch {
    return [];
  }
}

function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}
