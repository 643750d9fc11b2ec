import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sendSignal } from '../../../src/system/processes.ts';
import { FULL } from '../support/tiers.ts';
import { EngineTap } from './support/engine-tap.ts';
import { PROXY, pidsOf, rigMonitor } from './support/fault.ts';
import { type Ambush, killAtMonitorStep, killAtRequest, type Part } from './support/parts.ts';
import { createVictim, type Victim, walk } from './support/victim.ts';

const WALK = { ...FULL, timeout: 3_000_000 };
const SCRIPT = 'echo risky >.envrc; while :; do sleep 0.1; done';
const CAUSE = /the sandbox died|sandbox did not start|sandbox ended as the run started|engine at \S+ does not answer/i;

/** Kills a part somewhere from a sandbox's start, through a detached run and a listing, to its stop. */
async function killInLife({ world, expectSoundLaunch }: Victim, part: Part, { step, disarm }: Ambush, tap?: EngineTap) {
  const risky = join(world.workspace, '.envrc');
  let told = '';
  const lea = async (...args: string[]) => {
    const result = await world.lea(args);
    told += result.stderr;
    if (result.code !== 0) expect(result.stderr, `${step()}: lea ${args[0]}`).toMatch(CAUSE);
    return result;
  };
  const expectGone = (pattern: RegExp) => expect.poll(() => pidsOf(world, pattern), { message: step() }).toEqual([]);

  const launched = await lea('run', '--detach', 'sh', '-c', SCRIPT, `${world.root}/doomed`);
  await lea('ls');
  if (step() && part === 'proxy') {
    // It is started again, and the run goes on.
    await expect.poll(async () => (await world.inside('curl -fs example.org')).code, { message: step() }).toBe(0);
    await expectSoundLaunch(step());
    expect(JSON.parse((await lea('ps', '--json')).stdout), step()).toMatchObject([{ id: launched.stdout.trim() }]);
  } else if (step()) {
    await expectGone(/\/doomed/);
    await expectGone(PROXY);
    if (launched.code === 0) {
      const waited = await world.lea(['wait', launched.stdout.trim()]);
      told += waited.stderr;
      expect(waited.code, step()).toBe(137);
    }
    expect(told, step()).toMatch(CAUSE);
  }
  // Otherwise it may end by itself before the stop's first request.
  if (tap && part === 'proxy' && !step()) for (const pid of pidsOf(world, PROXY)) sendSignal(pid, 'SIGSTOP');
  await lea('stop');
  await disarm();

  // With the engine still cut off.
  await expectGone(/\/doomed/);
  await expectGone(PROXY);
  tap?.mend();
  expect(JSON.parse((await lea('ps', '--json')).stdout), step()).toEqual([]);
  if (existsSync(risky)) expect(told, step()).toContain('.envrc');
  rmSync(risky, { force: true });
  return step();
}

test.each([
  ['guest', 'passing', /containers\/\w+\/json.*containers\/json.*DELETE/s],
  ['proxy', 'passing', /containers\/json.*DELETE/s],
  ['engine', 'before', /version.*networks\/create.*\/attach.*\/start.*DELETE/s],
  ['engine', 'after', /version.*networks\/create.*\/attach.*\/start.*DELETE/s],
] as const)('on docker, the death of the %s at any request (%s) does no harm', WALK, async (part, when, expected) => {
  const victim = await createVictim('docker');
  await victim.expectCleanStop();
  const tap = await EngineTap.before(victim.world);

  const steps = await walk(victim, (done) =>
    killInLife(victim, part, killAtRequest(victim.world, tap, part, { at: done.length + 1, when }), tap),
  );

  expect(steps).toMatch(expected);
});

// Once its containers run, a monitor asks the engine for little.
test.each(['guest', 'proxy'] as const)(
  "on docker, the death of the %s at any of the monitor's steps does no harm",
  WALK,
  async (part) => {
    const victim = await createVictim('docker');
    const rig = rigMonitor(victim.world);

    const steps = await walk(victim, (done) =>
      killInLife(victim, part, killAtMonitorStep(victim.world, rig, part, done)),
    );

    expect(steps).toMatch(/audit log.*run\.json/s);
  },
);
