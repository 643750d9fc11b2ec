import type { Backend, Presence } from '../backends/backend.ts';
import { openBackend } from '../backends/select.ts';
import { messageOf } from '../errors.ts';
import { auditOrWarn, policyChange, stopEvent } from '../supervision/audit/record.ts';
import { unfinishedRuns } from '../supervision/runs/records.ts';
import { tryLock } from '../system/lock.ts';
import { type SandboxFiles, sandboxFiles } from './identity.ts';
import { dismantle, recover } from './lifecycle.ts';
import { knownSandboxes, readRecord, type SandboxRecord } from './record.ts';
import { refresh } from './refresh.ts';
import { isStarted, readState } from './state.ts';
import type { Caller } from './target.ts';

export interface SandboxSummary {
  id: string;
  workspace: string;
  /** Null for the workspace's own sandbox. */
  task: string | null;
  backend: string;
  /** `unknown` when its backend does not answer. */
  state: 'running' | 'idle' | 'stopped' | 'unknown';
  runs: { id: string; program: string; started: string; detached: boolean; queued: boolean }[];
}

export async function listSandboxes(caller: Caller): Promise<SandboxSummary[]> {
  const silent = await tidyAll(caller);
  return knownSandboxes(caller.paths).map(({ files, record }) => summariseSandbox(files, record, silent));
}

/** By lea's own files alone. `silent` are the endpoints that are known not to answer. */
export function summariseSandbox(files: SandboxFiles, record: SandboxRecord, silent: string[]): SandboxSummary {
  const runs = unfinishedRuns(files).map(({ id, program, started, isDetached, isQueued }) => ({
    id,
    program,
    started,
    detached: isDetached,
    queued: isQueued,
  }));
  const isBusy = runs.some(({ queued }) => !queued);
  const awake = silent.includes(record.backend.endpoint) ? 'unknown' : isBusy ? 'running' : 'idle';
  const state = isStarted(files) ? awake : 'stopped';
  const { workspace, task = null } = record.place;
  return { id: files.id, workspace, task, backend: record.backend.name, state, runs };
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

/**
 * Clears away what stopped sandboxes and dead monitors have left, and applies hand-edited rules to the rest. A monitor
 * has just done both for its `own`.
 */
export async function tidy(caller: Caller, backend: Backend, own?: string): Promise<void> {
  const { paths, report } = caller;
  const others = knownSandboxes(paths).filter(({ files }) => files.id !== own);
  if (own !== undefined && others.length === 0) return;
  // Only its own monitor can tell what has become of a sandbox on a cluster.
  const presences = backend.remote ? [] : await backend.list();
  const started = others.filter(
    ({ files, record }) => readState(files).status !== 'stopped' && record.backend.endpoint === backend.endpoint,
  );
  for (const id of new Set([...presences.map(({ id }) => id), ...started.map(({ files }) => files.id)])) {
    const files = sandboxFiles(paths, id);
    // Whoever holds the lock is starting or stopping it.
    const release = id !== own && tryLock(files.lock);
    if (!release) continue;
    try {
      await recover(caller, files);
      const isUpIn = (list: Presence[]) => list.some((presence) => presence.id === id && presence.up);
      if ((readRecord(files)?.backend.endpoint ?? backend.endpoint) !== backend.endpoint) {
        // One engine can go by two names, so what is listed here may be the running sandbox itself.
        if (!isStarted(files)) await backend.remove(id);
      } else if (isStarted(files) && (backend.remote || isUpIn(presences) || isUpIn(await backend.list()))) {
        try {
          if (refresh(paths, files)?.isNews) await auditOrWarn(caller, policyChange('apply', 'settings', id));
        } catch (error) {
          report.warn(`${id} keeps its last rules: ${messageOf(error)}`);
        }
      } else if (!backend.remote) {
        if (isStarted(files)) await auditOrWarn(caller, stopEvent(id, 'lea', 'found-dead'));
        await dismantle(caller, files, backend);
      }
    } finally {
      release();
    }
  }
}
