import { mkdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { type RunInfo, readStateFile, runsIn, type SandboxState, type StateFile } from '../protocol/proxy.ts';
import { namesIn, readReplaceable, writeEvenIfFull } from '../system/files.ts';
import { isAlive } from '../system/processes.ts';
import { otherOwner } from '../system/user.ts';
import type { SandboxFiles } from './identity.ts';

type Status = SandboxState['status'];

const MOVES: Record<Status, Status[]> = {
  stopped: ['starting'],
  starting: ['running', 'stopping'],
  running: ['running', 'stopping'],
  stopping: ['stopping', 'stopped'],
};

const leaseSchema = z.object({
  run: z.string(),
  holder: z.object({ pid: z.number(), birth: z.string() }),
  program: z.string(),
  started: z.string(),
});

export function readState(files: SandboxFiles): SandboxState {
  return readStateFile(files)?.state ?? reconstruct(files);
}

/** The one way to change a sandbox's state. Tells whether the move was legal: a stop may have come first. */
export function setState(files: SandboxFiles, state: SandboxState): boolean {
  return MOVES[readState(files).status].includes(state.status) && writeState(files, state);
}

/** The heartbeat of a start, which on a cluster can take longer than a proxy waits for a silent monitor. */
export function keepStarting(files: SandboxFiles): void {
  const state = readState(files);
  if (state.status === 'starting') writeState(files, state);
}

function writeState(files: SandboxFiles, state: SandboxState): true {
  const file: StateFile = { version: 1, state, beat: `${process.pid} ${performance.now()}` };
  try {
    mkdirSync(dirname(files.state), { recursive: true });
    writeEvenIfFull(files.state, file, { owner: otherOwner() });
  } catch (error) {
    // Nothing may keep a sandbox from stopping.
    if (state.status === 'starting' || state.status === 'running') throw error;
    rmSync(files.state, { force: true });
  }
  return true;
}

/** Whether it is starting or running, on a cluster or in the care of a monitor that is alive. */
export function isStarted(files: SandboxFiles): boolean {
  const state = readState(files);
  return (state.status === 'starting' || state.status === 'running') && !isAbandoned(state);
}

export function isAbandoned(state: SandboxState): boolean {
  return state.status !== 'stopped' && !state.remote && state.monitor !== undefined && !isAlive(state.monitor);
}

/** It outlives its monitor, and is `stopped` only once a monitor has collected all that it has. */
export function isRemote(state: SandboxState): boolean {
  return state.status !== 'stopped' && state.remote !== undefined;
}

export function currentRuns(files: SandboxFiles): RunInfo[] {
  const state = readState(files);
  return isAbandoned(state) ? [] : runsIn(state);
}

/** Without its record, a sandbox whose proxy still has a key may be running. Leases are how lea 0.1 stored its runs. */
function reconstruct(files: SandboxFiles): SandboxState {
  const since = statSync(files.sealKey, { throwIfNoEntry: false })?.mtimeMs;
  if (since === undefined) return { status: 'stopped' };
  const leases = join(files.control, 'leases');
  const runs = namesIn(leases)
    .flatMap((name) => readReplaceable(join(leases, name), leaseSchema) ?? [])
    .filter(({ holder }) => isAlive(holder))
    .map(({ run, program, started }) => ({
      id: run,
      program,
      started,
      isAgent: false,
      isDetached: false,
      hasTerminal: false,
    }));
  return { status: 'running', since, runs };
}
