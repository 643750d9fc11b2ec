import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../errors.ts';
import { stopDirectory } from '../../protocol/layout.ts';
import { readReceipt, readStops } from '../../protocol/stops.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { cancelQueued, dismantle, halt, killMonitorIfHung } from '../../sandbox/lifecycle.ts';
import { allSandboxFiles, readRecord } from '../../sandbox/record.ts';
import { type Straggler, silenceOf } from '../../sandbox/refresh.ts';
import { collectAll } from '../../sandbox/remote.ts';
import { isRemote, isStarted, readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { tryLock, withLock } from '../../system/lock.ts';
import { waitUntil } from '../../system/waiting.ts';

const PROXY_DEADLINE_MS = 5_000;
const REMOVAL_DEADLINE_MS = 20_000;

/** Names the running sandboxes whose proxies do not come to enforce the stop file in time. */
export async function awaitProxies(caller: Caller, timeoutMs = PROXY_DEADLINE_MS): Promise<Straggler[]> {
  const { paths } = caller;
  // A monitor carries the stop file to a cluster.
  await collectAll(caller);
  const behind = () => {
    const revision = readStops(stopDirectory(paths.state))?.revision;
    return allSandboxFiles(paths).filter((files) => isStarted(files) && readReceipt(files) !== revision);
  };
  if (await waitUntil(() => behind().length === 0, timeoutMs)) return [];
  return behind().map((files) => ({ id: files.id, reason: silenceOf(files) }));
}

/** Ends every sandbox, side by side, so that a slow one delays no other. */
export async function endAll(caller: Caller): Promise<{ ended: string[]; stragglers: Straggler[] }> {
  const ended: string[] = [];
  const stragglers: Straggler[] = [];
  await Promise.all(
    allSandboxFiles(caller.paths).map(async (files) => {
      const wasStarted = isStarted(files);
      // One that an earlier stop did not reach may still be running.
      const isOnCluster = isRemote(readState(files));
      try {
        await Promise.race([isOnCluster ? halt(caller, files) : end(caller, files), giveUp()]);
        if (wasStarted) ended.push(files.id);
      } catch (error) {
        // A sandbox that had stopped is no reason to complain of an engine that has too.
        if (wasStarted || isOnCluster) stragglers.push({ id: files.id, reason: messageOf(error) });
      }
    }),
  );
  return { ended: ended.sort(), stragglers };
}

async function end(caller: Caller, files: SandboxFiles): Promise<void> {
  const remove = async () => {
    const isRecorded = readRecord(files) !== undefined;
    await dismantle(caller, files);
    if (!isRecorded) throw new Error('its record is damaged, so lea does not know where it runs');
  };
  const release = lockIfPossible(files);
  // What exists goes at once. What the lock's holder is still making goes when it has let go.
  await Promise.allSettled([halt(caller, files), cancelQueued(files), killMonitorIfHung(caller, files)]);
  if (release) await remove().finally(release);
  else await withLock(files.lock, remove, { timeoutMs: REMOVAL_DEADLINE_MS });
}

/** On a full disk no lock can be taken, and the sandbox must end all the same. */
function lockIfPossible(files: SandboxFiles): (() => void) | undefined {
  try {
    return tryLock(files.lock);
  } catch {
    return () => {};
  }
}

async function giveUp(): Promise<never> {
  await sleep(REMOVAL_DEADLINE_MS, undefined, { ref: false });
  throw new Error('it was not removed in time');
}
