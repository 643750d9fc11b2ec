import { expect, it } from 'vitest';
import { LEASE_LIFETIME_MS } from '../../../src/protocol/leases.ts';
import { IdleClock } from '../../../src/proxy/idle.ts';

it.each([
  ['too soon', 'same', false, 999, false],
  ['after the idle time', 'same', false, 1000, true],
  ['when a lease changed', 'other', false, 1e9, false],
  ['while a lease may be alive', 'same', true, 999 + LEASE_LIFETIME_MS, false],
  ['when a lease has lapsed', 'same', true, 1000 + LEASE_LIFETIME_MS, true],
])('judges idleness %s', (_name, stamp, held, later, idle) => {
  const clock = new IdleClock();
  expect(clock.isIdle({ stamp: 'same', held }, 1000, 5000)).toBe(false);
  expect(clock.isIdle({ stamp, held }, 1000, 5000 + later)).toBe(idle);
});
