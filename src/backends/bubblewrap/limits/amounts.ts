import { toBytes } from '../../../config/workspace.ts';
import type { Limits } from '../../backend.ts';

export type LimitName = Limits['required'][number];
export type Amounts = Record<LimitName, number>;

/** The cgroup controller behind each limit. */
export const CONTROLLERS: Record<LimitName, string> = { cpus: 'cpu', memory: 'memory', pids: 'pids' };
export const LIMIT_NAMES: LimitName[] = ['cpus', 'memory', 'pids'];

const PERIOD_US = 100_000;
const LEAST_QUOTA_US = 1_000;

/** In cores, bytes and tasks. */
export function amountsOf({ cpus, memory, pids }: Limits, machine: { cores: number; bytes: number }): Amounts {
  const cores = Math.min(machine.cores, share(cpus, machine.cores) ?? Number(cpus));
  return {
    cpus: Math.max(cores, LEAST_QUOTA_US / PERIOD_US),
    memory: Math.round(share(memory, machine.bytes) ?? toBytes(String(memory))),
    pids,
  };
}

/** What to write to a cgroup's files, in order. The first holds the limit; any other keeps memory out of swap. */
export function controlFiles(name: LimitName, amount: number, version: 1 | 2): [file: string, value: string][] {
  if (name === 'pids') return [['pids.max', String(amount)]];
  if (name === 'cpus') {
    const quota = Math.round(amount * PERIOD_US);
    return [version === 1 ? ['cpu.cfs_quota_us', String(quota)] : ['cpu.max', `${quota} ${PERIOD_US}`]];
  }
  return version === 1
    ? [
        ['memory.limit_in_bytes', String(amount)],
        ['memory.memsw.limit_in_bytes', String(amount)],
      ]
    : [
        ['memory.max', String(amount)],
        ['memory.swap.max', '0'],
      ];
}

function share(amount: string | number, whole: number): number | undefined {
  return String(amount).endsWith('%') ? (Number.parseFloat(String(amount)) / 100) * whole : undefined;
}
