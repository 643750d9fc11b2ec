import { chmodSync, existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Backend } from '../backends/backend.ts';
import { openBackend } from '../backends/select.ts';
import { causeAndFix } from '../errors.ts';
import { INTEGRATIONS } from '../integrations/integrations.ts';
import { PROTOCOL, type Request } from '../protocol/client.ts';
import { type RunInfo, runsIn } from '../protocol/proxy.ts';
import { KILLED } from '../protocol/run-status.ts';
import { audit, auditOrWarn, runEvent, stopEvent } from '../supervision/audit/record.ts';
import { summariseRefusals } from '../supervision/egress/refusals.ts';
import { readRunRecord, recordExit } from '../supervision/runs/records.ts';
import { queuedRuns } from '../supervision/tasks/activity.ts';
import { ifPresent, namesIn, spareOf } from '../system/files.ts';
import { lockHolder, telling, tryLock, withLock } from '../system/lock.ts';
import { sendSignal } from '../system/processes.ts';
import { waitUntil, within } from '../system/waiting.ts';
import { homeFiles, homesDirectory, type SandboxFiles } from './identity.ts';
import { dialMonitor } from './monitor-socket.ts';
import { ProxyControl } from './proxy-control.ts';
import { readRecord, withWritable } from './record.ts';
import { collect, discardRemote } from './remote.ts';
import { isAbandoned, isRemote, isStarted, readState, setState } from './state.ts';
import type { Caller } from './target.ts';

/* Ending a sandbox. None of this needs its monitor, which learns of it when its guest goes. */

const MONITOR_PATIENCE_MS = 3_000;

type Host = Pick<Caller, 'env' | 'paths' | 'report'>;

/** Without a backend, the recorded one is used. The caller holds the lock, unless it cannot wait. */
export async function dismantle(caller: Host, files: SandboxFiles, backend?: Backend): Promise<void> {
  const state = readState(files);
  // It stays `stopping` until its monitor has collected the rest.
  if (isRemote(state)) return halt(caller, files, backend);
  const lastBeat = statSync(files.state, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
  try {
    await halt(caller, files, backend);
  } finally {
    // First, so that whoever is killed here leaves the runs for the next lea to name.
    if (isAbandoned(state)) {
      await recordLostRuns(caller, files, runsIn(state));
      await (await import('./checkout/stored.ts')).settleAbandoned(caller, files, runsIn(state).length > 0 && lastBeat);
    }
    setState(files, { status: 'stopped' });
    removeDeadSocket(files);
  }
}

/** Under the monitor's lock, since a new one may be about to listen. */
function removeDeadSocket({ monitorSocket, monitorLock }: SandboxFiles): void {
  try {
    const release = existsSync(monitorSocket) && tryLock(monitorLock);
    if (!release) return;
    rmSync(monitorSocket, { force: true });
    release();
  } catch {
    // The disk is full, and the next monitor replaces it anyway.
  }
}

/**
 * Ends all that runs, and leaves the sandbox `stopping`. The secrets go first, so that they are gone even when the
 * engine does not answer, and so that no launch joins what is half removed.
 */
export async function halt(caller: Host, files: SandboxFiles, backend?: Backend): Promise<void> {
  const state = readState(files);
  if (state.status !== 'stopped') setState(files, { ...state, status: 'stopping' });
  new ProxyControl(files).close();
  const choice = readRecord(files)?.backend;
  const builder = backend ?? (choice && (await openBackend(choice, withWritable(caller))));
  // A cluster may be far away or out of reach, and lea prune finds what a failed start has left there.
  if (!builder?.remote || state.status !== 'stopped') await builder?.remove(files.id);
  for (const path of [files.sockets, files.bridge]) rmSync(path, { recursive: true, force: true });
}

/** Clears up after a monitor that has died, and says what that cost. The caller holds the lock. */
export async function recover(caller: Host, files: SandboxFiles): Promise<void> {
  const state = readState(files);
  if (!isAbandoned(state)) return;
  if (state.status !== 'stopping') await auditOrWarn(caller, stopEvent(files.id, 'lea', 'found-dead'));
  // What an engine that is down still has, a later lea removes.
  await dismantle(caller, files).catch(() => {});
}

async function recordLostRuns(caller: Host, files: SandboxFiles, runs: RunInfo[]): Promise<void> {
  if (runs.length === 0) return;
  const names = runs.map(({ id, program }) => `${program} (${id})`).join(', ');
  const crash = existsSync(files.monitorLog) ? `; see ${files.monitorLog}` : '';
  caller.report.warn(`the monitor of ${files.id} was killed or the machine restarted, which ended ${names}${crash}`);
  for (const run of runs) {
    try {
      // First, since a record with an exit no longer says where the refusals begin.
      tellRefusals(caller, files, run);
      recordExit(files, run, KILLED);
    } catch {
      // A record without an exit reads as killed too.
    }
    const event = runEvent(files.id, run.id, run.program, 'killed', 'monitor-died');
    await auditOrWarn(caller, { ...event, actor: 'lea', exitCode: KILLED });
  }
}

function tellRefusals({ report }: Host, files: SandboxFiles, { id, program }: RunInfo): void {
  const bookmark = readRunRecord(files, id)?.refusals;
  const lines = bookmark ? summariseRefusals(files, bookmark) : [];
  if (lines.length > 0) report.warn([`from ${program} (${id}):`, ...lines].join('\n  '));
}

/** A monitor that hangs may hold the sandbox's lock, and would hold up every later launch. */
export async function killMonitorIfHung({ report }: Host, files: SandboxFiles): Promise<void> {
  const pid = lockHolder(files.monitorLock);
  if (pid === undefined) return;
  const hasGone = () => lockHolder(files.monitorLock) !== pid;
  // It may not listen yet, or no longer.
  if (
    (await waitUntil(
      async () => hasGone() || (await answers(files, { type: 'ping', protocol: PROTOCOL })),
      MONITOR_PATIENCE_MS,
    )) ||
    hasGone()
  )
    return;
  sendSignal(pid, 'SIGKILL');
  report.warn(`the monitor of ${files.id} did not answer, so it was killed`);
  await waitUntil(hasGone, MONITOR_PATIENCE_MS);
}

/** Tells whether a task had runs in the queue. Only its monitor has them, so one that hangs must be killed too. */
export async function cancelQueued(files: SandboxFiles): Promise<boolean> {
  const runs = queuedRuns(files);
  await Promise.all(runs.map(({ id }) => answers(files, { type: 'kill', protocol: PROTOCOL, run: id })));
  return runs.length > 0;
}

async function answers(files: SandboxFiles, request: Request): Promise<boolean> {
  const channel = await dialMonitor(files).catch(() => undefined);
  if (!channel) return false;
  channel.send(request);
  const hungUp = channel.closed.then(() => true);
  return (await within(MONITOR_PATIENCE_MS, hungUp).finally(() => channel.destroy())) ?? false;
}

/** Ends a sandbox and its runs. Tells whether it was running, or had runs in the queue. */
export async function stopSandbox(caller: Host, files: SandboxFiles): Promise<boolean> {
  const wasStarted = isStarted(files);
  const [wasQueued] = await Promise.all([cancelQueued(files), killMonitorIfHung(caller, files)]);
  if (isRemote(readState(files))) return stopRemote(caller, files).then(() => wasStarted);
  const stop = async () => {
    const isRunning = wasStarted || isStarted(files);
    // A sandbox that had stopped is no reason to complain of an engine that has too.
    await dismantle(caller, files).catch((error) => {
      if (isRunning) throw error;
    });
    if (isRunning) await auditOrWarn(caller, stopEvent(files.id, 'user', 'requested'));
    return isRunning;
  };
  const wasRunning = (await withLock(files.lock, stop, telling(caller.report, `finish with ${files.id}`))) || wasQueued;
  // It has its runs' last reports to write.
  if (wasRunning) await waitUntil(() => lockHolder(files.monitorLock) === undefined, MONITOR_PATIENCE_MS);
  return wasRunning;
}

/** If its monitor cannot end it, its pods are deleted, and a later lea collects their work. */
async function stopRemote(caller: Host, files: SandboxFiles): Promise<void> {
  await collect(caller, files, 'end').catch(async (error) => {
    await halt(caller, files);
    caller.report.warn(`${files.id} has ended, and its work is still on the cluster: ${causeAndFix(error)}`);
  });
}

/** Stops a sandbox and forgets its workspace. Its home and its log stay unless `purge`. */
export async function removeSandbox(caller: Host, files: SandboxFiles, purge: boolean): Promise<void> {
  await stopSandbox(caller, files);
  // Without its record, nothing could fetch the task's work.
  await collect(caller, files, 'end');
  if (purge) await discardRemote(caller, files);
  await withLock(files.lock, async () => {
    if (isStarted(files)) await dismantle(caller, files);
    const removal = { ...stopEvent(files.id, 'user', 'requested'), action: 'rm' };
    // A log is not deleted without a trace.
    if (purge) await audit(caller.paths, { ...removal, result: 'purged' });
    else await auditOrWarn(caller, { ...removal, result: 'removed' });
    forget(files);
    if (purge) erase(caller, files, [files.directory]);
  });
}

/** Deletes all of a stopped sandbox but its log, if `isUnwanted` holds once no launch can come between. Tells whether it did. */
export async function retireSandbox(caller: Host, files: SandboxFiles, isUnwanted: () => boolean): Promise<boolean> {
  const release = tryLock(files.lock);
  if (!release) return false;
  try {
    if (!isUnwanted()) return false;
    await auditOrWarn(caller, { ...stopEvent(files.id, 'user', 'requested'), action: 'rm', result: 'pruned' });
    forget(files);
    const parts = namesIn(files.directory).map((name) => join(files.directory, name));
    erase(
      caller,
      files,
      parts.filter((path) => path !== files.log),
    );
    return true;
  } finally {
    release();
  }
}

function forget(files: SandboxFiles): void {
  for (const path of [files.record, spareOf(files.record)]) rmSync(path, { force: true });
  for (const integration of INTEGRATIONS) integration.forget?.(files);
}

function erase(caller: Host, files: SandboxFiles, parts: string[]): void {
  leaveHomes(caller, files.id);
  for (const written of [files.private, files.git, files.held]) ifPresent(() => makeWritable(written));
  for (const path of parts) rmSync(path, { recursive: true, force: true });
}

/** A home goes with the last sandbox that has a claim on it. */
export function leaveHomes({ paths, report }: Host, id: string): void {
  for (const name of namesIn(homesDirectory(paths))) {
    const { claims } = homeFiles(paths, name);
    if (!existsSync(join(claims, id))) continue;
    rmSync(join(claims, id), { recursive: true });
    const others = namesIn(claims);
    if (others.length > 0) {
      report.note(`its home stays, since it is also the home of ${others.join(', ')}`);
      continue;
    }
    // Moved first, so that a sandbox that starts meanwhile finds no half of a home.
    const condemned = `${dirname(claims)}.${process.pid}.purged`;
    ifPresent(() => {
      renameSync(dirname(claims), condemned);
      makeWritable(condemned);
    });
    rmSync(condemned, { recursive: true, force: true });
  }
}

/** Tools such as Go make their caches read-only. Links are not followed, and nothing runs there any more. */
function makeWritable(directory: string): void {
  chmodSync(directory, 0o700);
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) makeWritable(join(directory, entry.name));
  }
}
