import { existsSync } from 'node:fs';
import { fixFor, messageOf, PolicyRefusal } from '../errors.ts';
import { endOfJournal } from '../protocol/journal-reader.ts';
import { OutputLog } from '../protocol/output-log.ts';
import type { RunInfo } from '../protocol/proxy.ts';
import { KILLED, NOT_STARTED } from '../protocol/run-status.ts';
import { recordLaunch } from '../sandbox/record.ts';
import type { Launch } from '../sandbox/resolve.ts';
import { currentStops } from '../supervision/estop/guard.ts';
import { tellEnded } from '../supervision/runs/news.ts';
import { createRunRecord, readRunRecord, recordExit, runDirectory } from '../supervision/runs/records.ts';
import type { Launcher } from './launcher.ts';
import type { TaskRuns } from './task-runs.ts';

/* A task's run before its command starts. */

interface Entrant {
  launch: Launch;
  run: RunInfo;
}

/** Tells whether it had to wait. lea's own commands take no turn, and are no run of the task's. */
export async function awaitTurn(
  task: TaskRuns,
  launcher: Launcher,
  { launch, run }: Entrant,
  reread: () => Launch['resolved'],
): Promise<boolean> {
  const { caller, request, gone } = launcher;
  const { files, resolved } = launch;
  const isOnCluster = launch.plan.cluster !== undefined;
  if (!isOnCluster)
    task.prepare(caller.paths, resolved.settings.tasks.parallel, () => reread().settings.tasks.parallel);
  if (request.program.kind === 'command' && request.program.judgeAs) return false;
  if (isOnCluster) {
    task.add(run);
    return false;
  }
  return task.enter(caller.paths, run, gone, (parallel) => {
    // It says whose run this is, and no sandbox has started to write it.
    if (!existsSync(files.record)) recordLaunch(launch);
    const others = parallel === 1 ? 'another task is' : `${parallel} other tasks are`;
    launcher.queue(run, `queued, since ${others} working; to allow more, raise tasks.parallel`, () => {
      createRunRecord(files, run, endOfJournal(files.log, 'refusals'));
      task.markDetached(run.id);
    });
  });
}

/** The exit code of a run whose launch ended with this error. */
export function codeOfFailure({ gone }: Launcher, error: unknown): number {
  return gone.aborted || (error instanceof PolicyRefusal && error.code === 'estop') ? KILLED : NOT_STARTED;
}

/** Ends a run that did not start. If it was detached in the queue, its log takes the error that no client hears. */
export async function abandon(
  task: TaskRuns,
  launcher: Launcher,
  { launch, run }: Entrant,
  error: unknown,
): Promise<void> {
  const { files } = launch;
  const code = codeOfFailure(launcher, error);
  const isDetached = !launcher.handOver() && readRunRecord(files, run.id) !== undefined;
  try {
    if (!isDetached) return;
    const log = new OutputLog(runDirectory(files, run.id));
    log.append('stderr', Buffer.from(`lea: ${messageOf(error)}\n${fixFor(error, false)}\n`));
    log.close();
    recordExit(files, run, code);
  } finally {
    await task.end(run.id, code, currentStops(launcher.caller.paths));
  }
  if (code !== KILLED) await tellEnded(launcher.caller, launch, run, code);
}
