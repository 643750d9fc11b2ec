import { existsSync } from 'node:fs';
import type { Backend, RunningCommand, RunStreams } from '../backends/backend.ts';
import { messageOf } from '../errors.ts';
import { SSH_CAVEAT } from '../integrations/ssh/ssh.ts';
import { endOfJournal } from '../protocol/journal-reader.ts';
import { announceQuestions } from '../supervision/approvals/announce.ts';
import { refusedLaunch, runEvent } from '../supervision/audit/lifecycle.ts';
import { audit, auditOrWarn } from '../supervision/audit/record.ts';
import { summariseRefusals } from '../supervision/egress/refusals.ts';
import { runUnlessStopped } from '../supervision/estop/guard.ts';
import { watchRisks } from '../supervision/risks/watch.ts';
import { suggestInit } from './advice.ts';
import type { Escort } from './escort.ts';
import { isStarted } from './identity.ts';
import { tidy } from './inventory.ts';
import { occupy } from './occupancy.ts';
import { prepareRun } from './preparation.ts';
import type { Program, RunOptions } from './program.ts';
import { publishPorts } from './published.ts';
import { describeRun, launchLines } from './run-spec.ts';
import { type Caller, findTarget, type SandboxOptions, type SandboxTarget } from './target.ts';
import { readOnlyWarning } from './view-lines.ts';

const ESCORTS = [publishPorts, announceQuestions, suggestInit, watchRisks];

export interface Run {
  command: RunningCommand;
  /** Clears the run away. To be called once the command has exited. */
  finish(): Promise<void>;
}

/** Starts a program in its workspace's sandbox. */
export function launch(
  caller: Caller,
  options: SandboxOptions & RunOptions,
  program: Program,
  streams: RunStreams,
): Promise<Run> {
  return launchIn(caller, findTarget(caller, options), options, program, streams);
}

export async function launchIn(
  caller: Caller,
  target: SandboxTarget,
  options: RunOptions,
  program: Program,
  streams: RunStreams,
): Promise<Run> {
  try {
    return await begin(caller, target, options, program, streams);
  } catch (error) {
    // The launch's own error is the one to tell.
    await audit(caller.paths, refusedLaunch(target.files.id, program, error)).catch(() => {});
    throw error;
  }
}

async function begin(
  caller: Caller,
  target: SandboxTarget,
  options: RunOptions,
  program: Program,
  streams: RunStreams,
): Promise<Run> {
  const { paths, report } = caller;
  const prepared = await prepareRun(caller, target, options, program);
  const { run, wish: proposal, backend, starter, admitted, snapshot } = prepared;
  const { files, plan } = proposal;
  const rule = `autonomy: ${proposal.resolved.settings.autonomy}`;
  const isFirst = !existsSync(files.record);
  const { entered, leave } = await occupy(caller, prepared, rule).catch(async (error) => {
    await snapshot?.discard();
    throw error;
  });

  const endings: Awaited<ReturnType<Escort>>[] = [];
  try {
    const bookmark = endOfJournal(files.log, 'refusals');
    const start = starter.start(entered.policy);
    for (const line of launchLines(proposal, entered, start)) report.note(line);
    const readOnly = readOnlyWarning(proposal.view);
    if (readOnly) report.warn(readOnly);
    if (entered.policy.egress.gitSsh.length > 0 && (entered.started || start.agent)) report.warn(SSH_CAVEAT);
    const spec = describeRun(caller, proposal, entered, {
      ...options,
      id: run,
      start,
      admitted,
      screens: screensOf(streams),
    });
    const outset = { caller, proposal, backend, run, program, label: starter.label, options, isFirst };
    for (const escort of ESCORTS) endings.push(await escort(outset));
    await audit(paths, runEvent(files.id, run, starter.label, 'started', rule));
    const command = await runUnlessStopped(paths, backend, files, () => backend.run(plan, spec, streams));
    const housekeeping = tidyQuietly(caller, backend);
    const recorded = command.exit
      .catch(() => undefined)
      .then((exitCode) => auditOrWarn(caller, { ...runEvent(files.id, run, starter.label, 'exited', rule), exitCode }));
    const finish = async () => {
      if (!isStarted(files)) report.warn('the sandbox was stopped');
      await Promise.all([leave(), housekeeping, recorded]);
      for (const line of summariseRefusals(files, bookmark)) report.note(line);
      await snapshot?.close();
      for (const ending of endings) await ending?.();
    };
    return { command, finish };
  } catch (error) {
    await leave();
    await snapshot?.close();
    for (const ending of endings) await ending?.().catch(() => {});
    throw error;
  }
}

/** Another sandbox's trouble must not fail this run. */
async function tidyQuietly(caller: Caller, backend: Backend): Promise<void> {
  await tidy(caller, backend).catch((error) => caller.report.warn(`could not clear up: ${messageOf(error)}`));
}

/** The run's descriptors whose output reaches the user's terminal. */
function screensOf({ stdout, stderr }: RunStreams): number[] {
  return Object.entries({ 1: stdout, 2: stderr }).flatMap(([fd, stream]) =>
    'isTTY' in stream && stream.isTTY ? Number(fd) : [],
  );
}
