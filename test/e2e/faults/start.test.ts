import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, type World } from '../support/world.ts';
import { EngineTap, type Trap } from './support/engine-tap.ts';
import { type Order, type Rig, rigMonitor } from './support/fault.ts';
import { killAtRequest } from './support/parts.ts';
import { createVictim, expectRecovery, walk } from './support/victim.ts';

const LONG = { timeout: 300_000 };
const WALK = { ...FULL, timeout: 1_800_000 };

/** Launches a command that never ends by itself. If nothing ends the client sooner, its first output does. */
async function launchDoomed(world: World, flags: string[] = []): Promise<void> {
  const script = 'echo ready; while :; do sleep 0.1; done';
  const run = world.start(['run', '--quiet', '--snapshot', ...flags, 'sh', '-c', script, `${world.root}/doomed`]);
  run.child.stdout.once('data', () => run.child.kill('SIGKILL'));
  const { code, signal, stderr } = await run.done;
  if (signal !== 'SIGKILL') expect([code, stderr]).toEqual([125, expect.stringContaining('monitor has gone')]);
}

/** Both give the step at which they struck, or nothing if the command came to run first. */
async function killAtStep(world: World, rig: Rig, order: Order): Promise<string | undefined> {
  rig.arm(order);
  await launchDoomed(world);
  return rig.disarm();
}

async function killMonitor(world: World, tap: EngineTap, trap: Trap, flags?: string[]): Promise<string | undefined> {
  const { step, disarm } = killAtRequest(world, tap, 'monitor', trap);
  await launchDoomed(world, flags);
  disarm();
  return step();
}

describe('as a sandbox starts', () => {
  test('on bubblewrap, a kill around the start of the proxy and of the walls does no harm', LONG, async () => {
    const victim = await createVictim('bubblewrap');
    await victim.expectCleanStop();
    const rig = rigMonitor(victim.world);

    for (const order of [
      { whom: 'monitor', at: /write .*proxy\.json/ },
      { whom: 'client', at: /feed .*bwrap 3/ },
    ] as const) {
      const step = await killAtStep(victim.world, rig, order);
      expect(step).toMatch(order.at);
      await expectRecovery(victim, step);
    }
    await victim.expectNothingLost();
  });

  testEach(['network', 'container'], ['network'])(
    "on docker, a killed monitor's request for a %s that the engine gets round to late does no harm",
    LONG,
    async (kind) => {
      const victim = await createVictim('docker');
      const { world } = victim;
      await victim.expectCleanStop();
      const tap = await EngineTap.before(world);
      const killHolding = async (at: RegExp, flags?: string[]) => {
        const step = await killMonitor(world, tap, { at, when: 'holding' }, flags);
        expect(step).toBeDefined();
        return step;
      };
      // What it asked for appears just after the next monitor has looked for such remains.
      const appearsLate = async (at: RegExp, cue: RegExp) => {
        const step = await killHolding(at);
        let status: number | undefined;
        tap.ahead(cue, async () => {
          status = await tap.deliver();
        });
        await expectRecovery(victim, step);
        expect(status, step).toBe(201);
      };

      if (kind === 'network') {
        await appearsLate(/POST \S*\/networks\/create/, /POST \S*\/networks\/create/);
      } else {
        await appearsLate(/POST \S*\/containers\/create/, /DELETE \S*\/networks/);

        // A container starts when its monitor has gone.
        const step = await killHolding(/POST \S*\/containers\/\w+\/start/);
        await tap.deliver();
        await victim.expectSoundLaunch(step);

        // It was replacing the sandbox, and the engine is still removing that when the next monitor comes.
        const removal = await killHolding(/DELETE \S*\/containers/, ['--mount', world.mkdir(join(world.home, 'data'))]);
        tap.ahead(/DELETE \S*\/containers/, async () => void tap.deliver());
        await expectRecovery(victim, removal);
      }
      await victim.expectNothingLost();
    },
  );

  test.each(BACKENDS)('on %s, a client that is killed at any step does no harm', WALK, async (backend) => {
    const victim = await createVictim(backend);
    const rig = rigMonitor(victim.world);

    const steps = await walk(victim, (spared) => killAtStep(victim.world, rig, { whom: 'client', at: /./, spared }));

    expect(steps).toMatch(/snapshots\/\w+\.json.*seal\/key.*policy\.json.*audit log/s);
  });

  test.each(['before', 'after'] as const)(
    'on docker, a monitor that is killed %s any act of the engine does no harm',
    WALK,
    async (when) => {
      const victim = await createVictim('docker');
      await victim.expectCleanStop();
      const tap = await EngineTap.before(victim.world);

      const steps = await walk(victim, (done) => killMonitor(victim.world, tap, { at: done.length + 1, when }));

      expect(steps).toMatch(/version.*networks\/create.*containers\/create.*\/attach.*\/start/s);
    },
  );
});
