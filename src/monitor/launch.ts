import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { Backend } from '../backends/backend.ts';
import { NO_LOOKUPS } from '../backends/lookups.ts';
import { openBackend } from '../backends/select.ts';
import type { SettingsCache } from '../config/load.ts';
import { isAgentName } from '../config/names.ts';
import { downloadProxy } from '../config/upstream.ts';
import { causeAndFix, messageOf } from '../errors.ts';
import { INTEGRATIONS } from '../integrations/integrations.ts';
import { type Provided, provideVersions } from '../integrations/versions/provide.ts';
import { STREAMS } from '../protocol/client.ts';
import { endOfJournal } from '../protocol/journal-reader.ts';
import { OutputLog } from '../protocol/output-log.ts';
import type { RunInfo } from '../protocol/proxy.ts';
import { tidy } from '../sandbox/inventory.ts';
import { standingPorts } from '../sandbox/ports.ts';
import { prepareStarter, type Starter, startDirectory } from '../sandbox/program.ts';
import { everWritable } from '../sandbox/record.ts';
import { type CheckedLaunch, replan, resolve } from '../sandbox/resolve.ts';
import { describeRun, launchLines } from '../sandbox/run-spec.ts';
import type { Caller } from '../sandbox/target.ts';
import { checkTaskOptions } from '../sandbox/tasks/options.ts';
import { remindOfTrust } from '../sandbox/trust/files.ts';
import { readOnlyWarning } from '../sandbox/view-lines.ts';
import { audit, auditOrWarn, runEvent } from '../supervision/audit/record.ts';
import { superviseLaunch } from '../supervision/commands/launch.ts';
import { summariseRefusals } from '../supervision/egress/refusals.ts';
import { currentStops, refuseIfStopped } from '../supervision/estop/guard.ts';
import { watchRisks } from '../supervision/risks/watch.ts';
import { tellEnded, tellWaiting } from '../supervision/runs/news.ts';
import { leaveNotice } from '../supervision/runs/notices.ts';
import { createRunRecord, recordExit, runDirectory } from '../supervision/runs/records.ts';
import type { RunSnapshot } from '../supervision/undo/snapshot.ts';
import type { Reporter } from '../system/reporter.ts';
import { within } from '../system/waiting.ts';
import { OUTPUTS } from './attachment.ts';
import { withErrand } from './errand.ts';
import type { Forwarder } from './forwarding.ts';
import type { Launcher } from './launcher.ts';
import { watchForBait } from './paste/bait.ts';
import { ImageGiver } from './paste/giver.ts';
import { copiesFreely, RunClipboard } from './paste/run-clipboard.ts';
import { startsWithWork } from './prompt-watch.ts';
import { asksQuestions, type QuestionWatch } from './questions.ts';
import { abandon, awaitTurn } from './queueing.ts';
import { Run } from './run.ts';
import type { Place, Sandbox } from './sandbox.ts';
import type { TaskRuns } from './task-runs.ts';

const START_MS = 30_000;
const LOSSES = {
  stopped: 'the sandbox was stopped',
  died: 'the sandbox died, as its guest, proxy or engine had gone',
  hung: "the sandbox's guest did not answer, so it was ended with all its runs",
};

/** What lasts from one launch to the next. */
export interface MonitorParts {
  sandbox: Sandbox;
  settings: SettingsCache;
  questions: QuestionWatch;
  forwarder: Forwarder;
  task: TaskRuns;
}

/** A launch that has passed every check, and has all that it needs built and installed. */
interface Planned extends CheckedLaunch {
  run: RunInfo;
  backend: Backend;
  starter: Starter;
  versions: Provided;
  snapshot: RunSnapshot | undefined;
  /** Whether lea has never launched in this workspace before. */
  isFirst: boolean;
}

/** What is done once the command and its leftovers have ended. */
export type Ending = (report: Reporter) => void | Promise<void>;

export interface Launched {
  run: Run;
  /** The exit code, once the run has been cleared away and reported on. */
  finished: Promise<number>;
}

/** The five steps of a launch. A task's run waits for its turn after the second. */
export async function launch(monitor: MonitorParts, launcher: Launcher): Promise<Launched> {
  const { sandbox, settings, task } = monitor;
  const { caller, request, gone } = launcher;
  const id = randomBytes(6).toString('hex');
  let planned = await plan(sandbox, launcher, resolve(caller, request, settings), { id, isAgain: false });
  const { overrides, place: where } = planned.launch;
  const reread = () => settings.load(caller.paths, overrides, where);
  const endings: Ending[] = [];
  let run: Run;
  try {
    gone.throwIfAborted();
    if (where.task !== undefined && (await awaitTurn(task, launcher, planned, reread))) {
      // What was checked before the wait may be hours old.
      const again = await plan(sandbox, launcher, resolve(caller, request, settings), { id, isAgain: true });
      planned = { ...again, run: { ...planned.run, isDetached: !launcher.owner } };
      gone.throwIfAborted();
    }
    const place = await sandbox.ensureRunning(caller, { ...planned, reread, signal: gone });
    run = await exec(monitor, launcher, { ...planned, ...place }, endings);
  } catch (error) {
    await sandbox.release(id).catch(() => {});
    await planned.snapshot?.discard();
    for (const ending of endings) await Promise.resolve(ending(caller.report)).catch(() => {});
    if (where.task !== undefined) await abandon(task, launcher, planned, error).catch(() => {});
    throw error;
  }
  if (planned.starter.update) void sandbox.staying(planned.starter.update);
  return { run, finished: finish(monitor, caller, planned, run, endings) };
}

/** Judges the program, and makes all that the plan needs, without starting the sandbox. */
async function plan(
  sandbox: Sandbox,
  { caller, request: { program, options, terminal }, gone }: Launcher,
  checked: CheckedLaunch,
  { id, isAgain }: { id: string; isAgain: boolean },
): Promise<Planned> {
  let { launch } = checked;
  const { task } = launch.view;
  const isFirst = !task && !existsSync(launch.files.record);
  // A command is asked about and counted once, but a freeze holds for one that was queued before it.
  if (!isAgain || currentStops(caller.paths).tools.length > 0)
    await superviseLaunch(caller, launch, program, id, { ...options, signal: gone });

  const backend = await openBackend(launch.choice, { ...caller, writable: () => everWritable(caller.paths, launch) });
  checkTaskOptions(task, options, backend);
  backend.check(launch.plan);
  const hostSide = () => ({ env: caller.env, home: caller.paths.home, hostile: everWritable(caller.paths, launch) });
  await sandbox.keys.ensure(checked.sources, hostSide, caller.report);
  const additions = {};
  for (const { prepare } of INTEGRATIONS) Object.assign(additions, await prepare?.(caller, launch, backend));
  launch = { ...launch, plan: { ...launch.plan, ...additions } };
  if (!sandbox.hasBuilt(launch, backend))
    await backend.prepare(launch.plan, downloadProxy(launch.resolved, caller.env));
  if (backend.images?.hasGrown)
    await (await import('../supervision/disk/images.ts')).clearSuperseded(caller, backend, launch.plan);
  if (!task && !existsSync(launch.files.home)) await sandbox.makeHome(caller, launch);
  const starter = await prepareStarter(caller, launch, program, options);

  let snapshot: RunSnapshot | undefined;
  if (task) {
    gone.throwIfAborted();
    if (!isAgain) await (await import('../sandbox/tasks/start.ts')).ensureTask(caller, launch, task, options.from);
    launch = replan(caller, launch, additions);
  }
  // After a task's copy is made, since that is what declares them.
  const directory = startDirectory(caller, launch.place.workspace, options);
  const versions = await sandbox.staying(() =>
    provideVersions({ caller, launch, backend, directory, signal: gone, withErrand }),
  );
  if (!task && (options.snapshot ?? program.kind === 'agent')) {
    gone.throwIfAborted();
    const { hidden, held } = await sandbox.survey(caller, launch, backend);
    const { snapshotRun } = await import('../supervision/undo/snapshot.ts');
    snapshot = await snapshotRun(caller, launch, { id, program: starter.label, covered: [...hidden, ...held] });
    // The snapshot decides what is read-only.
    launch = replan(caller, launch, additions);
  }
  const run: RunInfo = {
    id,
    program: starter.label,
    started: new Date().toISOString(),
    isAgent: program.kind === 'agent' || isAgentName(starter.label),
    isDetached: options.detach ?? false,
    hasTerminal: terminal !== undefined,
  };
  return { ...checked, launch, run, backend, starter, versions, snapshot, isFirst };
}

/** Starts the command, with all that goes on beside it. */
async function exec(
  { sandbox, questions, forwarder, task }: MonitorParts,
  launcher: Launcher,
  placed: Planned & Place,
  endings: Ending[],
): Promise<Run> {
  const { caller, request, gone } = launcher;
  const { paths, report } = caller;
  const { launch, backend, guest, policy, hasStarted, run: info } = placed;
  const { files, plan } = launch;
  const { program, options, terminal } = request;
  const start = placed.starter.start(policy);
  const isAnnounced = hasStarted || program.kind === 'agent' || (program.kind === 'shell' && terminal !== undefined);
  const isDetachable = terminal !== undefined && launcher.owner !== undefined;
  if (isAnnounced) for (const line of launchLines(launch, start, placed.guarded, isDetachable)) report.note(line);
  if (isAnnounced && !backend.resolvesNames) report.note(`on ${backend.name}, ${NO_LOOKUPS}`);
  const caveats = isAnnounced ? INTEGRATIONS.map(({ caveat }) => caveat?.(policy)) : [];
  for (const warning of [readOnlyWarning(launch.view), ...caveats, ...placed.versions.warnings])
    if (warning) report.warn(warning);
  const { agent } = start;
  for (const { advise } of INTEGRATIONS) {
    const advice = agent === undefined ? undefined : await advise?.(caller, launch, { ...placed, agent });
    for (const line of advice?.warnings ?? []) report.warn(line);
    start.env = { ...start.env, ...advice?.variables };
  }
  remindOfTrust(caller, launch, isAnnounced);
  if (placed.isFirst) (await import('../sandbox/needs.ts')).suggestInit(caller, launch);
  if ((program.kind !== 'command' || !launcher.owner) && asksQuestions(launch))
    report.note('answer its questions in another terminal: lea watch');

  const bookmark = endOfJournal(files.log, 'refusals');
  endings.push((teller) => {
    for (const line of summariseRefusals(files, bookmark)) teller.note(line);
  });
  if (options.publish) endings.push(await forwarder.publish(options.publish, guest.process.name, report));
  const standing = standingPorts(launch, options);
  if (standing.length > 0) endings.push(await forwarder.share(standing, report));
  const { remember } = sandbox.guard;
  // What a task does is judged as it is applied.
  if (!launch.view.task)
    endings.push(watchRisks(paths, launch, info, { isCommand: program.kind === 'command', hasStarted, remember }));
  const spec = backend.fit(plan).adapt(describeRun(caller, launch, policy, { ...placed, id: info.id, start, request }));
  await sandbox.remote?.prepare(plan, spec);
  const Screen = terminal && (await import('./screen.ts')).Screen;
  await audit(paths, runEvent(files.id, info.id, info.program, 'started', `autonomy: ${plan.autonomy}`));

  // A stop writes its file and then ends the guests. One that this does not see will end this guest.
  refuseIfStopped(paths);
  gone.throwIfAborted();
  const owner = launcher.handOver();
  guest.hasAgent ||= info.isAgent;
  const giver = info.isAgent ? new ImageGiver(caller, launch, guest, info.id) : undefined;
  endings.push((teller) => void (giver?.summary && teller.note(giver.summary)));
  const run = new Run({
    ...{ guest, spec, Screen, owner, survives: request.survives, hasWork: startsWithWork(program) },
    clipboard: new RunClipboard(giver, () => !copiesFreely(program, info.hasTerminal, guest.hasAgent)),
    env: request.isAttended ? caller.env : undefined,
    // A terminal can be attached to a detached run at any time.
    screens: OUTPUTS.filter((name) => terminal || !owner || request.screens.includes(STREAMS[name])),
    onScreenOutput: watchForBait(paths),
    keep() {
      createRunRecord(files, info, bookmark);
      sandbox.markDetached(info.id);
      task.markDetached(info.id);
    },
    openLog: () => new OutputLog(runDirectory(files, info.id)),
    onGlance({ isWaiting, isNews }) {
      task.mark(info.id, isWaiting ? 'waiting' : 'working');
      if (isNews) tellWaiting(caller, launch, info);
    },
  });
  task.mark(info.id, 'working');
  for (const warning of launcher.missed) run.report.warn(warning);
  endings.push(questions.watch(caller, launch), sandbox.keys.tell(run.report));
  if (sandbox.remote) endings.push(sandbox.remote.tell(run.report));
  // A full-screen program's terminal is left alone.
  if (owner && program.kind === 'command') questions.tell(owner.channel);
  if ((await within(START_MS, run.started)) === undefined) await guest.endAsHung();
  if (request.isAttended) {
    // Another sandbox's trouble must not fail this run.
    const tidied = tidy(caller, backend, files.id).catch((error) =>
      report.warn(`could not clear up: ${messageOf(error)}`),
    );
    endings.push(() => tidied);
  }
  return run;
}

/** Clears a run away and reports on it. A step that fails keeps no other from being done. */
export async function finish(
  { sandbox, task }: MonitorParts,
  caller: Caller,
  planned: Pick<Planned, 'launch' | 'run' | 'snapshot'>,
  run: Run,
  endings: Ending[],
): Promise<number> {
  const { files, plan } = planned.launch;
  const { id, program } = planned.run;
  let stored = 0;
  const store = () => {
    const { untold: messages } = run;
    if (messages.length > stored) leaveNotice(files, { run: id, program, workspace: plan.workspace, messages });
    stored = messages.length;
  };
  // Stored at once, since the watch for risky changes takes what it has said as told, and this process may be killed.
  const tell = (level: keyof Reporter) => (text: string) => {
    run.report[level](text);
    store();
  };
  const report = { note: tell('note'), warn: tell('warn') };
  sandbox.guard.warnBy(id, report.warn);
  const attempt = async (step: () => unknown) => {
    try {
      await step();
    } catch (error) {
      run.report.warn(causeAndFix(error));
    }
  };
  const { code, isLost, fault, cause, isOrphan, isNews } = await run.exit;
  // At once, since a stop may be lifted before the run has been cleared away.
  const stops = currentStops(caller.paths);
  await attempt(() => sandbox.guard.carry());
  await attempt(() => recordExit(files, planned.run, code));
  const release = async () => {
    const lines = await sandbox.release(id);
    await announced;
    for (const line of lines) report.warn(line);
  };
  const announced = run.announce(code);
  await Promise.all([announced, attempt(release)]);
  await attempt(() => task.end(id, code, stops));
  if (isLost) run.report.warn((fault === 'died' && cause) || LOSSES[fault ?? 'stopped']);

  const event = isOrphan
    ? { ...runEvent(files.id, id, program, 'killed', 'launcher-died'), actor: 'lea' }
    : { ...runEvent(files.id, id, program, 'exited', `autonomy: ${plan.autonomy}`), exitCode: code };
  await auditOrWarn({ paths: caller.paths, report: run.report }, event);
  await attempt(() => planned.snapshot?.close(run.report));
  for (const ending of endings) await attempt(() => ending(report));
  if (isNews) await attempt(() => tellEnded(caller, planned.launch, planned.run, code));
  await attempt(store);
  void run.close();
  return code;
}
