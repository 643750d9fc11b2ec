import type { Backend } from '../backends/backend.ts';
import { AGENT_NAMES } from '../config/names.ts';
import type { Paths } from '../config/paths.ts';
import { LEASE_RENEWAL_MS, type Lease, readLeases, removeLease, writeLease } from '../protocol/leases.ts';
import { type Auditor, auditOrWarn, stopEvent } from '../supervision/audit/record.ts';
import { spawnApart } from '../system/descriptors.ts';
import { installed } from '../system/installation.ts';
import { identify, isAlive } from '../system/processes.ts';
import { isStarted, type SandboxFiles } from './identity.ts';
import { closeSeal, otherOwner } from './proxy-policy.ts';

/** One run's hold on a sandbox. */
export interface Tenancy {
  /** Stops renewing. The lease itself is given back by `vacate`. */
  close(): void;
}

export function liveLeases(files: SandboxFiles): Lease[] {
  return readLeases(files).filter(({ holder }) => isAlive(holder));
}

/** Takes a lease, keeps it fresh, and arranges for the run to be ended if this process is killed. */
export function takeLease(paths: Paths, files: SandboxFiles, run: string, program: string): Tenancy {
  const isAgent = AGENT_NAMES.some((name) => name === program);
  const started = new Date().toISOString();
  const lease: Lease = { version: 1, run, holder: identify(process.pid), program, isAgent, started };
  writeLease(files, lease, otherOwner());
  const renewal = setInterval(() => renew(files, lease), LEASE_RENEWAL_MS).unref();

  // The pipe closes however this process dies. The shell waits for that at almost no cost, in a session of its own.
  const reaper = [process.execPath, installed('dist/reaper.cjs'), JSON.stringify({ paths, id: files.id, run })];
  const args = ['-c', 'read -r _ || exec "$@"', 'lea-watchdog', ...reaper];
  const watchdog = spawnApart('/bin/sh', args, ['pipe', 'ignore', 'ignore']);
  watchdog.on('error', () => {}).unref();
  watchdog.stdin?.on('error', () => {});

  return {
    close() {
      clearInterval(renewal);
      watchdog.stdin?.end('\n');
    },
  };
}

/** Gives a lease back. After the last run, nothing that it started goes on. The caller holds the lock. */
export async function vacate(caller: Auditor, backend: Backend, files: SandboxFiles, run: string): Promise<void> {
  if (isStarted(files) && liveLeases(files).every((lease) => lease.run === run)) {
    await backend.endLeftovers(files.id).catch(async (error) => {
      // Containers outlive their engine. Without its key the proxy exits, and the guest follows.
      closeSeal(files);
      await auditOrWarn(caller, stopEvent(files.id, 'lea', 'found-dead'));
      throw error;
    });
  }
  removeLease(files, run);
}

/** Ends the runs whose launchers have died. The caller holds the lock. */
export async function evictOrphans(
  caller: Auditor,
  backend: Backend,
  files: SandboxFiles,
  known?: string,
): Promise<void> {
  const leases = readLeases(files);
  const orphans = leases.filter(({ run, holder }) => run === known || !isAlive(holder));
  for (const { run } of orphans) {
    // With no other run to spare, `vacate` ends everything.
    if (orphans.length < leases.length) await backend.killRun(files.id, run).catch(() => {});
    await vacate(caller, backend, files, run);
  }
}

function renew(files: SandboxFiles, lease: Lease): void {
  try {
    if (isStarted(files)) writeLease(files, lease, otherOwner());
  } catch {
    // A full disk should not end the run. The next renewal may succeed.
  }
}
