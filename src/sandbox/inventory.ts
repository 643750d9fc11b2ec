import { chmodSync, existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Backend } from '../backends/backend.ts';
import { openBackend } from '../backends/select.ts';
import type { Paths } from '../config/paths.ts';
import { messageOf } from '../errors.ts';
import { kubeconfigOf } from '../integrations/kube/variables.ts';
import { watchPolicy } from '../supervision/audit/applied.ts';
import { evictAndRecord } from '../supervision/audit/lifecycle.ts';
import { audit, auditOrWarn, policyChange, stopEvent } from '../supervision/audit/record.ts';
import { ifPresent, namesIn, spareOf } from '../system/files.ts';
import { telling, tryLock, withLock } from '../system/lock.ts';
import { homeFiles, homesDirectory, isStarted, type SandboxFiles, sandboxFiles } from './identity.ts';
import { dismantle } from './lifecycle.ts';
import { closeSeal } from './proxy-policy.ts';
import { knownSandboxes, readRecord } from './record.ts';
import { refresh } from './refresh.ts';
import type { Caller } from './target.ts';
import { liveLeases } from './tenancy.ts';

export interface SandboxSummary {
  id: string;
  workspace: string;
  backend: string;
  /** `unknown` when its backend does not answer. */
  state: 'running' | 'idle' | 'stopped' | 'unknown';
  runs: { id: string; program: string; started: string }[];
}

export async function listSandboxes(caller: Caller): Promise<SandboxSummary[]> {
  return summariseSandboxes(caller.paths, await tidyAll(caller));
}

/** By lea's own files alone. `silent` are the endpoints that are known not to answer. */
export function summariseSandboxes(paths: Paths, silent: string[] = []): SandboxSummary[] {
  return knownSandboxes(paths).map(({ files, record }) => {
    const runs = isStarted(files)
      ? liveLeases(files).map(({ run, program, started }) => ({ id: run, program, started }))
      : [];
    const awake = silent.includes(record.backend.endpoint) ? 'unknown' : runs.length > 0 ? 'running' : 'idle';
    const state = isStarted(files) ? awake : 'stopped';
    return { id: files.id, workspace: record.place.workspace, backend: record.backend.name, state, runs };
  });
}

/** Tidies every backend that a sandbox was started on, and gives the endpoints of those that do not answer. */
export async function tidyAll(caller: Caller): Promise<string[]> {
  const { paths, report } = caller;
  const known = knownSandboxes(paths);
  const silent: string[] = [];
  for (const [endpoint, choice] of new Map(known.map(({ record }) => [record.backend.endpoint, record.backend]))) {
    await tidy(caller, await openBackend(choice, caller)).catch((error) => {
      silent.push(endpoint);
      const matters = known.some(({ files, record }) => record.backend.endpoint === endpoint && isStarted(files));
      if (matters) report.warn(messageOf(error));
    });
  }
  return silent;
}

/** Clears away what stopped sandboxes and killed launchers have left, and applies hand-edited rules to the rest. */
export async function tidy(caller: Caller, backend: Backend): Promise<void> {
  const { paths, report } = caller;
  const presences = await backend.list();
  const started = knownSandboxes(paths).filter(
    ({ files, record }) => isStarted(files) && record.backend.endpoint === backend.endpoint,
  );
  for (const id of new Set([...presences.map(({ id }) => id), ...started.map(({ files }) => files.id)])) {
    const files = sandboxFiles(paths, id);
    // Whoever holds the lock is starting or stopping it.
    const release = tryLock(files.lock);
    if (!release) continue;
    try {
      const isUpIn = (list: typeof presences) => list.some((presence) => presence.id === id && presence.up);
      if ((readRecord(files)?.backend.endpoint ?? backend.endpoint) !== backend.endpoint) {
        // One engine can go by two names, so what is listed here may be the running sandbox itself.
        if (!isStarted(files)) await backend.remove(id);
      } else if (isStarted(files) && (isUpIn(presences) || isUpIn(await backend.list()))) {
        await evictAndRecord(caller, backend, files);
        try {
          const hasChanged = watchPolicy(files);
          refresh(paths, files);
          if (hasChanged()) await auditOrWarn(caller, policyChange('apply', 'settings', id));
        } catch (error) {
          report.warn(`${id} keeps its last rules: ${messageOf(error)}`);
        }
      } else {
        // An idle proxy records its own stop.
        if (isStarted(files)) await auditOrWarn(caller, stopEvent(id, 'lea', 'found-dead'));
        await clearAway(caller, backend, files);
      }
    } finally {
      release();
    }
  }
}

/** Ends a sandbox and its runs. Tells whether it was running. */
export function stopSandbox(caller: Caller, files: SandboxFiles): Promise<boolean> {
  return withLock(files.lock, () => stop(caller, files), telling(caller.report, `finish with ${files.id}`));
}

/** Stops a sandbox and forgets its workspace. Its home and its log stay unless `purge`. */
export function removeSandbox(caller: Caller, files: SandboxFiles, purge: boolean): Promise<void> {
  return withLock(files.lock, async () => {
    await stop(caller, files);
    const removal = { ...stopEvent(files.id, 'user', 'requested'), action: 'rm' };
    // A log is not deleted without a trace.
    if (purge) await audit(caller.paths, { ...removal, result: 'purged' });
    else await auditOrWarn(caller, { ...removal, result: 'removed' });
    for (const path of [files.record, spareOf(files.record), kubeconfigOf(files)]) rmSync(path, { force: true });
    if (!purge) return;
    leaveHomes(caller, files.id);
    ifPresent(() => makeWritable(files.private));
    rmSync(files.directory, { recursive: true, force: true });
  });
}

/** A home goes with the last sandbox that has a claim on it. */
function leaveHomes({ paths, report }: Caller, id: string): void {
  for (const name of namesIn(homesDirectory(paths))) {
    const { claims } = homeFiles(paths, name);
    if (!existsSync(join(claims, id))) continue;
    rmSync(join(claims, id), { recursive: true });
    const others = namesIn(claims);
    if (others.length > 0) {
      report.note(`its home stays, since it is also the home of ${others.join(', ')}`);
      continue;
    }
    // Moved first, so that a worktree that starts meanwhile gets a new home and not half of this one.
    const condemned = `${dirname(claims)}.${process.pid}.purged`;
    ifPresent(() => {
      renameSync(dirname(claims), condemned);
      makeWritable(condemned);
    });
    rmSync(condemned, { recursive: true, force: true });
  }
}

async function stop(caller: Caller, files: SandboxFiles): Promise<boolean> {
  const wasStarted = isStarted(files);
  const record = readRecord(files);
  closeSeal(files);
  if (record) {
    // A sandbox that had stopped is no reason to complain of an engine that has too.
    await clearAway(caller, await openBackend(record.backend, caller), files).catch((error) => {
      if (wasStarted) throw error;
    });
  }
  if (wasStarted) await auditOrWarn(caller, stopEvent(files.id, 'user', 'requested'));
  return wasStarted;
}

/** The lease of a launcher that died stays until here, as a sign that its command may still be at work. */
async function clearAway(caller: Caller, backend: Backend, files: SandboxFiles): Promise<void> {
  await dismantle(backend, files);
  await evictAndRecord(caller, backend, files);
}

/** Tools such as Go make their caches read-only. Links are not followed, and nothing runs there any more. */
function makeWritable(directory: string): void {
  chmodSync(directory, 0o700);
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    if (entry.isDirectory()) makeWritable(join(directory, entry.name));
  }
}
