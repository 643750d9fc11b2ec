import { lockPath, type Paths } from '../../config/paths.ts';
import { isDiskFull, LeaError, messageOf } from '../../errors.ts';
import {
  formatStop,
  gatherStops,
  isChosen,
  listStops,
  NO_STOPS,
  type Stop,
  type StopChoice,
  type Stops,
} from '../../policy/stops.ts';
import { stopDirectory } from '../../protocol/layout.ts';
import { readStops, writeStops } from '../../protocol/stops.ts';
import type { Straggler } from '../../sandbox/refresh.ts';
import type { Caller } from '../../sandbox/target.ts';
import { withLock } from '../../system/lock.ts';
import { otherOwner } from '../../system/user.ts';
import { awaitProxies, endAll } from './enforce.ts';
import { currentStops, noteInTrail } from './guard.ts';
import { spendCode } from './otp.ts';
import { type OtpState, otpState } from './otp-file.ts';

const LOCK_DEADLINE_MS = 3_000;

export interface StopStatus extends Stops {
  /** The stop file is corrupt or unreadable, which is why `all` holds. */
  damaged: boolean;
  otp: OtpState;
}

export function stopStatus(paths: Paths): StopStatus {
  const { stops = NO_STOPS, damaged = false } = readStops(stopDirectory(paths.state)) ?? {};
  return { ...stops, damaged, otp: otpState(paths) };
}

/** Adds a stop to those that hold. It reads no settings and needs no code. */
export async function engage(caller: Caller, stop: Stop): Promise<{ ended: string[]; stragglers: Straggler[] }> {
  const isKill = stop.level === 'kill-all';
  try {
    const add = () => change(caller.paths, (held) => [...held, stop]);
    await underLock(caller.paths, add).catch((error) => {
      // A disk can be too full even for a lock.
      if (!isDiskFull(error)) throw error;
      add();
    });
  } catch (error) {
    const ended = isKill ? (await endAll(caller)).ended : [];
    const done = ended.length > 0 ? `Ended ${ended.join(', ')}, but the` : 'The';
    const fix = `Mend that, and run it again.${isKill ? '' : ' To end every sandbox even so: lea estop'}`;
    throw new LeaError(`${done} stop could not be saved: ${messageOf(error)}`, fix);
  }
  const outcome = isKill ? await endAll(caller) : { ended: [], stragglers: await awaitProxies(caller) };
  await noteInTrail(caller, 'stop', outcome.stragglers.length > 0 ? 'unconfirmed' : 'stopped', formatStop(stop));
  return outcome;
}

/** Lifts the chosen stops. `askCode` is called only when a code is needed. */
export async function resume(
  caller: Caller,
  choices: StopChoice[],
  askCode: () => Promise<string | undefined>,
): Promise<{ lifted: Stop[]; stragglers: Straggler[] }> {
  const { paths } = caller;
  // Chosen before the code is asked for: a stop that is engaged meanwhile stays.
  const lifted = listStops(currentStops(paths)).filter((stop) => choices.some((choice) => isChosen(stop, choice)));
  if (lifted.length === 0) return { lifted, stragglers: [] };
  await spendCode(caller, 'resume', askCode);
  const stays = (stop: Stop) => !lifted.some((each) => isChosen(stop, each));
  await underLock(paths, () => change(paths, (held) => held.filter(stays)));
  await noteInTrail(caller, 'resume', 'resumed', lifted.map(formatStop).join(', '));
  return { lifted, stragglers: await awaitProxies(caller) };
}

function change(paths: Paths, edit: (held: Stop[]) => Stop[]): void {
  writeStops(stopDirectory(paths.state), gatherStops(edit(listStops(currentStops(paths)))), otherOwner());
}

function underLock(paths: Paths, work: () => void): Promise<void> {
  return withLock(lockPath(paths, 'estop'), work, { timeoutMs: LOCK_DEADLINE_MS });
}
