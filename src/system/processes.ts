import { spawnSync } from 'node:child_process';
import { lstatSync, readFileSync, readlinkSync } from 'node:fs';
import { parseProcessStat } from '../policy/process-stat.ts';
import { ifPresent, namesIn } from './files.ts';

/** A process, named so that another one with the same id is not mistaken for it. */
export interface ProcessIdentity {
  pid: number;
  birth: string;
}

let boot: string | undefined;
let ownBirth = '';

export function identify(pid: number): ProcessIdentity {
  if (pid !== process.pid) return { pid, birth: birthOf(pid) };
  ownBirth ||= birthOf(pid);
  return { pid, birth: ownBirth };
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return birth !== '' && identify(pid).birth === birth;
}

/** The live processes that have `word` among their arguments. Linux only. */
export function findByArgument(word: string): ProcessIdentity[] {
  const isWanted = (pid: number) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').includes(word);
  return fromEachProcess((pid) => (isWanted(pid) ? [identify(pid)] : []));
}

/** Linux only. */
export function childrenOf(parent: number): number[] {
  return fromEachProcess((pid) =>
    parseProcessStat(readFileSync(`/proc/${pid}/stat`, 'latin1')).parent === parent ? [pid] : [],
  );
}

/** The files below a directory that processes have open to read and write, as a database has its own. Linux only. */
export function filesInUse(directory: string): { pid: number; program: string; path: string }[] {
  return fromEachProcess((pid) =>
    namesIn(`/proc/${pid}/fd`).flatMap((fd) => {
      const link = `/proc/${pid}/fd/${fd}`;
      const target = ifPresent(() => readlinkSync(link));
      if (!target?.startsWith(`${directory}/`) || (lstatSync(link).mode & 0o600) !== 0o600) return [];
      return {
        pid,
        program: readFileSync(`/proc/${pid}/comm`, 'utf8').trim(),
        path: target.slice(directory.length + 1),
      };
    }),
  );
}

/** A process that has ended meanwhile, or is another user's, gives nothing. */
function fromEachProcess<T>(read: (pid: number) => T[]): T[] {
  return namesIn('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .flatMap((pid) => {
      try {
        return read(pid);
      } catch {
        return [];
      }
    });
}

function birthOf(pid: number): string {
  if (process.platform !== 'linux') {
    return spawnSync('/bin/ps', ['-o', 'lstart=', '-p', String(pid)], {
      encoding: 'utf8',
      env: { TZ: 'UTC' },
    }).stdout.trim();
  }
  try {
    const { isLive, started } = parseProcessStat(readFileSync(`/proc/${pid}/stat`, 'latin1'));
    boot ??= readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').slice(0, 8);
    return isLive ? `${boot}-${started}` : '';
  } catch {
    return '';
  }
}

export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended by itself.
  }
}
