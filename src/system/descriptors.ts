import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { ifPresent, namesIn } from './files.ts';

type Stdio = 'pipe' | 'ignore' | number;
const CLOSE_ON_EXEC = 0o2000000;

/**
 * Starts a process in a session of its own, with the descriptors in `stdio` and no others. Node would pass on those
 * that lea inherited, and one to a directory or a socket is a way out of a sandbox.
 */
export function spawnApart(program: string, args: string[], stdio: Stdio[], options: SpawnOptions = {}): ChildProcess {
  const nothing = openSync('/dev/null', 'r');
  try {
    const inherited = inheritedDescriptors();
    const length = Math.max(stdio.length, ...inherited.map((fd) => fd + 1));
    const covered = Array.from({ length }, (_, fd) => stdio[fd] ?? (inherited.includes(fd) ? nothing : 'ignore'));
    return spawn(program, args, { cwd: '/', env: {}, detached: true, ...options, stdio: covered });
  } finally {
    closeSync(nothing);
  }
}

function inheritedDescriptors(): number[] {
  return namesIn('/proc/self/fdinfo')
    .map(Number)
    .filter((fd) => {
      const flags = /^flags:\s*(\d+)/m.exec(
        ifPresent(() => readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1')) ?? '',
      )?.[1];
      return flags !== undefined && (Number.parseInt(flags, 8) & CLOSE_ON_EXEC) === 0;
    });
}
