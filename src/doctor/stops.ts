import { type Finding, fail, warn } from '../backends/diagnosis.ts';
import { formatStop, listStops } from '../policy/stops.ts';
import { stopStatus } from '../supervision/estop/estop.ts';
import type { Check } from './groundwork.ts';

export const checkStops: Check = ({ caller }) => {
  const status = stopStatus(caller.paths);
  const held = listStops(status).map(formatStop).join(', ');
  const cause = status.damaged
    ? 'The stop file is damaged or unreadable, which counts as kill-all.'
    : `An emergency stop holds: ${held}.`;
  const findings: Finding[] = [];
  if (held) findings.push((status.all ? fail : warn)('estop.held', cause, 'Lift it with: lea resume'));
  if (status.otp === 'damaged') {
    const damage = "The authenticator's files are damaged, so no emergency stop can be lifted.";
    findings.push(fail('estop.otp', damage, 'See the way out with: lea estop otp'));
  }
  return findings;
};
