import { existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import type { Bookmark } from '../../protocol/journal-reader.ts';
import type { RunInfo } from '../../protocol/proxy.ts';
import { KILLED, type RunStatus } from '../../protocol/run-status.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles, readRecord } from '../../sandbox/record.ts';
import { currentRuns } from '../../sandbox/state.ts';
import { damageTo, ifPresent, namesIn, readReplaceable, writeEvenIfFull } from '../../system/files.ts';
import { queuedRuns } from '../tasks/activity.ts';

/* A detached run has a record and its output in lea's state, which no sandbox sees. Other runs leave only audit lines. */

const KEPT = 50;

const recordSchema = z.object({
  version: z.literal(1),
  id: z.string(),
  program: z.string(),
  started: z.string(),
  hasTerminal: z.boolean(),
  /** Where its refusals begin in the sandbox's log. */
  refusals: z.object({ segment: z.number(), offset: z.number() }).optional(),
  exit: z.object({ code: z.number(), time: z.string() }).optional(),
});

export type RunRecord = z.infer<typeof recordSchema>;

export function runDirectory(files: SandboxFiles, run: string): string {
  return join(files.runs, run);
}

export function readRunRecord(files: SandboxFiles, run: string): RunRecord | undefined {
  return readReplaceable(recordPath(files, run), recordSchema);
}

export function createRunRecord(
  files: SandboxFiles,
  { id, program, started, hasTerminal }: RunInfo,
  refusals: Bookmark,
): void {
  const ended = runsOf(files).flatMap((run) =>
    run.state === 'exited' ? { ...run, time: run.ended ?? run.started } : [],
  );
  const old = ended.sort((one, other) => other.time.localeCompare(one.time)).slice(KEPT - 1);
  for (const run of old) rmSync(runDirectory(files, run.id), { recursive: true, force: true });
  const record: RunRecord = { version: 1, id, program, started, hasTerminal, refusals };
  mkdirSync(runDirectory(files, id), { recursive: true, mode: 0o700 });
  writeEvenIfFull(recordPath(files, id), record);
}

/** The first word on how a run ended stands. A damaged record is made again. */
export function recordExit(files: SandboxFiles, { id, program, started, hasTerminal }: RunInfo, code: number): void {
  if (!existsSync(runDirectory(files, id)) || readRunRecord(files, id)?.exit) return;
  // Its output was logged in case it should be detached, and it never was.
  if (!existsSync(recordPath(files, id))) return rmSync(runDirectory(files, id), { recursive: true, force: true });
  const ended: RunRecord = {
    version: 1,
    id,
    program,
    started,
    hasTerminal,
    exit: { code, time: new Date().toISOString() },
  };
  writeEvenIfFull(recordPath(files, id), ended, { durable: true });
}

/** For a run that is over. Undefined if it was not detached. */
export function storedExitCode(files: SandboxFiles, run: string): number | undefined {
  const [record, path] = [readRunRecord(files, run), recordPath(files, run)];
  if (!record && existsSync(path)) throw damageTo(path, 'Its exit code is also in: lea audit --type run');
  return record && (record.exit?.code ?? KILLED);
}

/** Those that are running, and those that are queued. */
export function unfinishedRuns(files: SandboxFiles): (RunInfo & { isQueued: boolean })[] {
  // In this order, since a run joins its sandbox before it leaves the queue.
  const [queued, current] = [queuedRuns(files), currentRuns(files)];
  return [
    ...current.map((run) => ({ ...run, isQueued: false })),
    ...queued.flatMap((run) => (current.some(({ id }) => id === run.id) ? [] : { ...run, isQueued: true })),
  ];
}

/** The newest first. */
export function listRuns(paths: Paths): RunStatus[] {
  return allSandboxFiles(paths)
    .flatMap(runsOf)
    .sort((one, other) => other.started.localeCompare(one.started));
}

/** By the start of its id. */
export function findRun(runs: RunStatus[], id: string): RunStatus {
  const [found, another] = runs.filter((run) => id !== '' && run.id.startsWith(id.toLowerCase()));
  if (found && !another) return found;
  const cause = found ? `Several runs begin with "${id}".` : `There is no run ${id}.`;
  throw new LeaError(cause, 'List them with: lea ps --all');
}

export function runsOf(files: SandboxFiles): RunStatus[] {
  const current = unfinishedRuns(files);
  if (current.length === 0 && !existsSync(files.runs)) return [];
  const { workspace = null, task = null } = readRecord(files)?.place ?? {};
  const place = { sandbox: files.id, workspace, task };
  const running = current.map(({ id, program, started, isDetached, isQueued, hasTerminal }): RunStatus => {
    return {
      id,
      ...place,
      program,
      state: 'running',
      queued: isQueued,
      detached: isDetached,
      hasTerminal,
      started,
      ended: null,
      exitCode: null,
    };
  });
  const exited = namesIn(files.runs).flatMap((id): RunStatus[] => {
    const written = ifPresent(() => statSync(recordPath(files, id)))?.mtime.toISOString();
    if (!written || current.some((run) => run.id === id)) return [];
    // With a damaged record, its output can still be had.
    const record = readRunRecord(files, id);
    const { program = 'unknown', started = written, hasTerminal = false, exit } = record ?? {};
    const end = { ended: exit?.time ?? null, exitCode: record ? (exit?.code ?? KILLED) : null };
    return [{ id, ...place, program, state: 'exited', queued: false, detached: true, hasTerminal, started, ...end }];
  });
  return [...running, ...exited];
}

function recordPath(files: SandboxFiles, run: string): string {
  return join(runDirectory(files, run), 'run.json');
}
