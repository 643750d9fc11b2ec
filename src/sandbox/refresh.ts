import type { Paths } from '../config/paths.ts';
import { LeaError, messageOf } from '../errors.ts';
import { withGitHub } from '../integrations/github/policy.ts';
import { withSsh } from '../integrations/ssh/ssh.ts';
import { readPolicy } from '../protocol/policy.ts';
import { withSavedCommands } from '../supervision/commands/policy.ts';
import { withLock } from '../system/lock.ts';
import { isStarted, type SandboxFiles } from './identity.ts';
import { currentCredentials } from './keys.ts';
import { awaitProxy, currentEgress, publish } from './proxy-policy.ts';
import { allSandboxFiles, readRecord } from './record.ts';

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
      const generation = isStarted(files)
        ? await withLock(files.lock, () => refresh(paths, files), { timeoutMs: LOCK_DEADLINE_MS })
        : undefined;
      if (generation === undefined || (await awaitProxy(files, generation, PROXY_DEADLINE_MS))) return [];
      return [{ id: files.id, reason: 'its proxy does not answer' }];
    } catch (error) {
      return [{ id: files.id, reason: messageOf(error) }];
    }
  });
  return (await Promise.all(outcomes)).flat();
}

/** For a command that has saved a change: it has not succeeded until every sandbox has it. */
export async function applyEverywhere(paths: Paths, change = 'The change'): Promise<void> {
  const stragglers = await refreshAll(paths);
  if (stragglers.length === 0) return;
  const named = stragglers.map(({ id, reason }) => `${id}: ${reason}`).join('\n');
  throw new LeaError(`${change} is saved, but is not in force in:\n${named}`, 'Stop each with: lea stop SANDBOX');
}

/** The caller holds the lock. Gives the generation to wait for, unless the sandbox has stopped. */
export function refresh(paths: Paths, files: SandboxFiles): number | undefined {
  if (!isStarted(files)) return undefined;
  const [record, current] = [readRecord(files), readPolicy(files)?.policy];
  if (!record || !current)
    throw new Error(`${record ? `${files.policy} or ${files.sealKey}` : files.record} is damaged`);
  // What a budget closes belongs to the budget, which does not change live.
  const egress = { ...currentEgress(paths, record), unmetered: current.egress.unmetered };
  const commands = withSavedCommands(paths, record, current.commands);
  const basics = { ...current, egress, commands, ...currentCredentials(paths, current) };
  return publish(files, withSsh(paths, withGitHub(paths, record, basics)));
}
