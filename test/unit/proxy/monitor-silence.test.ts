import { expect, it } from 'vitest';
import { MonitorSilence } from '../../../src/proxy/monitor-silence.ts';

function watch() {
  const silence = new MonitorSilence();
  let now = 0;
  silence.look('first', now);
  return (beat: string | undefined, looks: number, gapMs = 1_000) => {
    for (let look = 0; look < looks; look++) {
      now += gapMs;
      silence.look(beat, now);
    }
    return { cuts: silence.cutsTraffic, alone: silence.meansDeath(false), withGuest: silence.meansDeath(true) };
  };
}

it('gives up soon without a guest, and with one cuts the traffic long before it gives up', () => {
  const after = watch();
  expect(after('first', 14)).toEqual({ cuts: false, alone: false, withGuest: false });
  expect(after('first', 45)).toEqual({ cuts: false, alone: true, withGuest: false });
  expect(after('first', 1)).toEqual({ cuts: true, alone: true, withGuest: false });
  expect(after('first', 540).withGuest).toBe(true);
});

it('serves again at the next heartbeat, and takes an unreadable one for none', () => {
  const after = watch();
  expect(after(undefined, 60).cuts).toBe(true);
  expect(after('first', 1).cuts).toBe(true);
  expect(after('second', 1)).toEqual({ cuts: false, alone: false, withGuest: false });
});

it('does not count a night of sleep', () => {
  expect(watch()('first', 1, 8 * 3_600_000)).toEqual({ cuts: false, alone: false, withGuest: false });
});
