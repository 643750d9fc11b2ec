import type { Paths } from '../../config/paths.ts';
import { messageOf, PolicyRefusal } from '../../errors.ts';
import { NO_STOPS, type Stops } from '../../policy/stops.ts';
import type { EventResult } from '../../protocol/event-words.ts';
import { stopDirectory } from '../../protocol/layout.ts';
import { readStops, stopFile } from '../../protocol/stops.ts';
import type { Caller } from '../../sandbox/target.ts';
import { audit } from '../audit/record.ts';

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

/** A trail that cannot be written must not stand in the way of a stop. */
export async function noteInTrail(
  { paths, report }: Caller,
  action: string,
  result: EventResult,
  rule: string,
): Promise<void> {
  await audit(paths, { sandbox: '', type: 'estop', actor: 'user', action, result, rule }).catch((error) =>
    report.warn(`this is missing from the audit trail: ${messageOf(error)}`),
  );
}
