import { messageOf } from '../../errors.ts';
import type { Caller } from '../../sandbox/target.ts';
import { audit } from '../audit/record.ts';

/** A trail that cannot be written must not stand in the way of a stop. */
export async function noteInTrail(
  { paths, report }: Caller,
  action: string,
  result: string,
  rule: string,
): Promise<void> {
  await audit(paths, { sandbox: '', type: 'estop', actor: 'user', action, result, rule }).catch((error) =>
    report.warn(`this is missing from the audit trail: ${messageOf(error)}`),
  );
}
