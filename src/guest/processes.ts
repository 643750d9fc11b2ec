import type { ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseProcessStat } from '../policy/process-stat.ts';

const PATIENCE_MS = 2_000;

/** Ends a run and what it started, even where that has left its session or dropped its variables. */
export async function killRun(run: string, supervisor?: ChildProcess): Promise<void> {
  const isSupervised = supervisor?.exitCode === null && supervisor.signalCode === null;
  const leader = supervisor?.pid;
  // It adopts orphans, so it goes last, and must not leave by itself meanwhile.
  supervisor?.kill('SIGSTOP');
  await killWhile(() => processesOf(run, leader).filter((pid) => !isSupervised || pid !== leader));
  supervisor?.kill('SIGKILL');
  // It may have been forking as it was stopped.
  if (isSupervised) await killWhile(() => processesOf(run, leader));
}

/** Ends everything but the init and this process. The host counts zombies too, so they are waited for. */
export function sweep(): Promise<void> {
  return killWhile(otherProcesses);
}

function processesOf(run: string, leader: number | undefined): number[] {
  const live = otherProcesses()
    .map((pid) => ({ pid, ...parseProcessStat(read(`/proc/${pid}/stat`)) }))
    .filter(({ isLive }) => isLive);
  const isMarked = (pid: number) => read(`/proc/${pid}/environ`).split('\0').includes(`LEA_RUN_ID=${run}`);
  const found = new Set(live.filter(({ pid, session }) => session === leader || isMarked(pid)).map(({ pid }) => pid));
  // A set's loop also visits what is added to it.
  for (const ancestor of found) for (const { pid, parent } of live) if (parent === ancestor) found.add(pid);
  return [...found];
}

/** Goes round again, since a process can fork between the listing and the signal. */
async function killWhile(list: () => number[]): Promise<void> {
  for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline; await sleep(2)) {
    const doomed = list();
    if (doomed.length === 0) return;
    for (const pid of doomed) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It has ended by itself.
      }
    }
  }
}

function otherProcesses(): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 1 && pid !== process.pid);
}

/** Empty for a file that has gone, as those of a process can at any moment. */
export function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}
