import type { Paths } from '../../config/paths.ts';
import { PolicyRefusal } from '../../errors.ts';
import { NO_STOPS, type Stops } from '../../policy/stops.ts';
import { stopDirectory } from '../../protocol/layout.ts';
import { readStops, stopFile } from '../../protocol/stops.ts';

export function currentStops(paths: Paths): Stops {
  return readStops(stopDirectory(paths.state))?.stops ?? NO_STOPS;
}

/** Throws while an emergency stop forbids every launch. */
export function refuseIfStopped(paths: Paths): void {
  const directory = stopDirectory(paths.state);
  const state = readStops(directory);
  if (!state?.stops.all) return;
  const cause = state.damaged
    ? `${stopFile(directory)} is damaged or unreadable, which counts as an emergency stop.`
    : 'An emergency stop holds, so lea starts nothing.';
  throw new PolicyRefusal(cause, 'Lift it with: lea resume kill-all', { code: 'estop', rule: 'kill-all' });
}
