import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import { watchRun } from '../../monitor/client.ts';
import { readOutput } from '../../protocol/output-log.ts';
import type { RunStatus } from '../../protocol/run-status.ts';
import { type SandboxFiles, sandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { collect } from '../../sandbox/remote.ts';
import type { Caller } from '../../sandbox/target.ts';
import { findRun, runDirectory, runsOf, unfinishedRuns } from '../../supervision/runs/records.ts';
import { lockHolder } from '../../system/lock.ts';
import type { Failure } from '../api.ts';
import { LogTail } from '../log-tail.ts';
import { type Call, type Context, failureOf, type Handlers, method, text } from '../method.ts';
import { type FromTerminal, LARGEST_TERMINAL, LONGEST_INPUT, type ToTerminal } from '../terminal-items.ts';

const RETRY_MS = 500;
const LOG_MS = 100;

const size = z.object({
  columns: z.int().min(2).max(LARGEST_TERMINAL.columns),
  rows: z.int().min(1).max(LARGEST_TERMINAL.rows),
});
/** The monitor checks only the outline of a message. */
const itemSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('drawn') }),
  z.object({ type: z.literal('typing'), size: size.optional() }),
  z.object({ type: z.enum(['keys', 'paste']), input: z.string().max(LONGEST_INPUT) }),
]) satisfies z.ZodType<FromTerminal>;

export function terminal({ caller }: Context): Pick<Handlers, 'runs' | 'terminal'> {
  return {
    runs: method({}, () => {
      const { runs, faults } = readableRuns(caller.paths);
      return { runs: runs.filter(({ state }) => state === 'running'), faults };
    }),
    terminal: method({ run: text }, async ({ run }, call) => ({
      exitCode: await show(caller, findRun(readableRuns(caller.paths).runs, run), call),
    })),
  };
}

function readableRuns(paths: Paths): { runs: RunStatus[]; faults: Failure[] } {
  const faults: Failure[] = [];
  const runs = allSandboxFiles(paths).flatMap((files) => {
    try {
      return runsOf(files);
    } catch (error) {
      const { cause, fix } = failureOf(error);
      faults.push({ cause: `The runs of ${files.id} cannot be read. ${cause}`, fix });
      return [];
    }
  });
  return { runs: runs.sort((one, other) => other.started.localeCompare(one.started)), faults };
}

/** Follows a run from its queue to its end, and gives its exit code if that is known. */
async function show(caller: Caller, first: RunStatus, call: Call): Promise<number | null> {
  const files = sandboxFiles(caller.paths, first.sandbox);
  const now = () => runsOf(files).find(({ id }) => id === first.id);
  for (let run: RunStatus | undefined = first; run; run = now()) {
    await call.send({ type: 'run', run } satisfies ToTerminal);
    const isGoing = run.state === 'running' && !run.queued;
    // A run on a cluster outlives its monitor.
    if (isGoing && lockHolder(files.monitorLock) === undefined) await collect(caller, files, 'logs');
    if (isGoing && run.hasTerminal) {
      const code = await showScreen(caller, files, run, call);
      if (code !== undefined) return code;
    } else if (!run.queued) {
      await showLog(files, run, call);
      return now()?.exitCode ?? null;
    }
    await sleep(RETRY_MS, undefined, { signal: call.signal });
  }
  return null;
}

async function showScreen({ report }: Caller, files: SandboxFiles, run: RunStatus, call: Call) {
  const watched = await watchRun(files, run.id, { report, onWatched: (item) => void call.send(item) }, call.signal);
  call.onItem = (item) => {
    const { data } = itemSchema.safeParse(item);
    if (data) watched?.send(data);
  };
  return watched?.exit;
}

async function showLog(files: SandboxFiles, { id, detached }: RunStatus, call: Call): Promise<void> {
  if (!detached) {
    throw new LeaError(
      `The run ${id} has no terminal and is not detached, so its output goes only to its launcher.`,
      `To see it: lea attach ${id}`,
    );
  }
  const tail = new LogTail();
  let isDrawing = false;
  const send = (isLast: boolean) => {
    const item = tail.take(isLast);
    isDrawing = item !== undefined;
    if (item) void call.send(item);
  };
  call.onItem = () => {
    isDrawing = false;
  };
  const timer = setInterval(() => isDrawing || send(false), LOG_MS);
  const isOver = () => !unfinishedRuns(files).some((run) => run.id === id);
  try {
    for await (const part of readOutput(runDirectory(files, id), { isOver, signal: call.signal })) tail.add(part);
    send(true);
  } finally {
    clearInterval(timer);
  }
}
