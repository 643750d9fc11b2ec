import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import type { RunInfo } from '../../protocol/proxy.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles, readRecord } from '../../sandbox/record.ts';
import { currentRuns } from '../../sandbox/state.ts';
import { namesIn, readReplaceable, writeEvenIfFull } from '../../system/files.ts';

/* A detached run has a record and its output in lea's state, which no sandbox sees. Other runs leave only audit lines. */

/** The exit code of a run that was ended from outside, as by SIGKILL. */
export const KILLED = 137;
const KEPT = 50;

const recordSchema = z.object({
  version: z.literal(1),
  id: z.string(),
  program: z.string(),
  started: z.string(),
  hasTerminal: z.boolean(),
  exit: z.object({ code: z.number(), time: z.string() }).optional(),
});

export type RunRecord = z.infer<typeof recordSchema>;

/** A row of `lea ps`. */
export interface RunSummary {
  id: string;
  sandbox: string;
  workspace: string | null;
  program: string;
  state: 'running' | 'exited';
  detached: boolean;
  hasTerminal: boolean;
  started: string;
  ended: string | null;
  exitCode: number | null;
}

export function runDirectory(files: SandboxFiles, run: string): string {
  return join(files.runs, run);
}

export function readRunRecord(files: SandboxFiles, run: string): RunRecord | undefined {
  return readReplaceable(recordPath(files, run), recordSchema);
}

export function createRunRecord(files: SandboxFiles, { id, program, started, hasTerminal }: RunInfo): void {
  const ended = namesIn(files.runs).flatMap((name) => {
    const time = readRunRecord(files, name)?.exit?.time;
    return time === undefined ? [] : { name, time };
  });
  const old = ended.sort((one, other) => other.time.localeCompare(one.time)).slice(KEPT - 1);
  for (const { name } of old) rmSync(runDirectory(files, name), { recursive: true, force: true });
  const record: RunRecord = { version: 1, id, program, started, hasTerminal };
  mkdirSync(runDirectory(files, id), { recursive: true, mode: 0o700 });
  writeEvenIfFull(recordPath(files, id), record);
}

/** The first word on how a run ended stands. */
export function recordExit(files: SandboxFiles, run: string, code: number): void {
  const record = readRunRecord(files, run);
  if (!record || record.exit) return;
  const ended: RunRecord = { ...record, exit: { code, time: new Date().toISOString() } };
  writeEvenIfFull(recordPath(files, run), ended, { durable: true });
}

/** The newest first. */
export function listRuns(paths: Paths): RunSummary[] {
  return allSandboxFiles(paths)
    .flatMap(runsOf)
    .sort((one, other) => other.started.localeCompare(one.started));
}

/** By the start of its id. */
export function findRun(runs: RunSummary[], id: string): RunSummary {
  const [found, another] = runs.filter((run) => id !== '' && run.id.startsWith(id.toLowerCase()));
  if (found && !another) return found;
  const cause = found ? `"${id}" does not name one run.` : `There is no run ${id}.`;
  throw new LeaError(cause, 'List them with: lea ps --all');
}

function runsOf(files: SandboxFiles): RunSummary[] {
  const current = currentRuns(files);
  if (current.length === 0 && !existsSync(files.runs)) return [];
  const place = { sandbox: files.id, workspace: readRecord(files)?.place.workspace ?? null };
  const running = current.map(({ id, program, started, isDetached, hasTerminal }): RunSummary => {
    return {
      id,
      ...place,
      program,
      state: 'running',
      detached: isDetached,
      hasTerminal,
      started,
      ended: null,
      exitCode: null,
    };
  });
  const exited = namesIn(files.runs).flatMap((id): RunSummary[] => {
    const record = current.some((run) => run.id === id) ? undefined : readRunRecord(files, id);
    if (!record) return [];
    const { program, started, hasTerminal, exit } = record;
    const end = { ended: exit?.time ?? null, exitCode: exit?.code ?? KILLED };
    return [{ id, ...place, program, state: 'exited', detached: true, hasTerminal, started, ...end }];
  });
  return [...running, ...exited];
}

function recordPath(files: SandboxFiles, run: string): string {
  return join(runDirectory(files, run), 'run.json');
}
