import { loadSettings } from '../config/load.ts';
import type { Paths } from '../config/paths.ts';
import { LeaError, messageOf } from '../errors.ts';
import { withLock } from '../system/lock.ts';
import type { SandboxFiles } from './identity.ts';
import { ProxyControl } from './proxy-control.ts';
import { proxyPolicy } from './proxy-policy.ts';
import { allSandboxFiles, readRecord } from './record.ts';
import { isRemote, isStarted, readState } from './state.ts';

// A sandbox that is starting holds its lock.
const LOCK_DEADLINE_MS = 30_000;
const PROXY_DEADLINE_MS = 5_000;

export interface Straggler {
  id: string;
  reason: string;
}

/** Applies the saved rules and keys to every running sandbox, and names those that are not known to enforce them. */
export async function refreshAll(paths: Paths): Promise<Straggler[]> {
  const outcomes = allSandboxFiles(paths).map(async (files): Promise<Straggler[]> => {
    try {
      const published = isStarted(files)
        ? await withLock(files.lock, () => refresh(paths, files), { timeoutMs: LOCK_DEADLINE_MS })
        : undefined;
      if (!published || (await new ProxyControl(files).enforces(published.generation, PROXY_DEADLINE_MS))) return [];
      return [{ id: files.id, reason: silenceOf(files) }];
    } catch (error) {
      return [{ id: files.id, reason: messageOf(error) }];
    }
  });
  return (await Promise.all(outcomes)).flat();
}

export function silenceOf(files: SandboxFiles): string {
  return isRemote(readState(files)) ? 'its proxy on the cluster was not reached' : 'its proxy does not answer';
}

/** For a command that has saved a change: it has not succeeded until every sandbox has it. */
export async function applyEverywhere(paths: Paths, change = 'The change'): Promise<void> {
  const stragglers = await refreshAll(paths);
  if (stragglers.length === 0) return;
  const named = stragglers.map(({ id, reason }) => `${id}: ${reason}`).join('\n');
  throw new LeaError(`${change} is saved, but is not in force in:\n${named}`, 'Stop each with: lea stop SANDBOX');
}

/** The caller holds the lock. Gives the generation to wait for, unless the sandbox has stopped. */
export function refresh(paths: Paths, files: SandboxFiles): ReturnType<ProxyControl['publish']> | undefined {
  const control = new ProxyControl(files);
  if (!isStarted(files) || !control.isOpen) return undefined;
  const [record, current] = [readRecord(files), control.policy];
  if (!record || !current)
    throw new Error(`${record ? `${files.policy} or ${files.sealKey}` : files.record} is damaged`);
  return control.publish(proxyPolicy(paths, record, loadSettings(paths, record.overrides, record.place), current));
}
