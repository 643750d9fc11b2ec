import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { BACKENDS, IS_FULL_RUN, type World } from '../support/world.ts';
import { EngineTap, type Trap } from './support/engine-tap.ts';
import { processesOf } from './support/remains.ts';
import { createVictim, type Victim } from './support/victim.ts';

const PRELOAD = readFileSync(new URL('support/kill-at-step.cjs', import.meta.url));
const LONG = { timeout: 300_000 };
const WALK = { timeout: 1_800_000, skip: !IS_FULL_RUN };

/** A launch of a command that never ends by itself. If nothing kills the launcher sooner, its first output does. */
function startDoomed(world: World, flags: string[] = [], env = {}) {
  const script = 'echo ready; while :; do sleep 0.1; done';
  const run = world.start(['run', '--quiet', '--snapshot', ...flags, 'sh', '-c', script, `${world.root}/doomed`], {
    env,
  });
  run.child.stdout.once('data', () => run.child.kill('SIGKILL'));
  // Not `done`, which waits for whatever else has its output open.
  const killed = new Promise((resolve) => run.child.once('exit', (_code, signal) => resolve(signal)));
  return { ...run, death: () => expect(killed, run.stderr()).resolves.toBe('SIGKILL') };
}

/** Both give the step at which the launcher died, or nothing if the command came to run first. */
async function killAtStep(world: World, at: RegExp, spared: string[] = []): Promise<string | undefined> {
  const preload = world.write(join(world.root, 'preload.cjs'), PRELOAD);
  const env = { NODE_OPTIONS: `--require ${preload}`, KILL_AT: at.source, KILL_NOT_AT: spared.join('\n') };
  const run = startDoomed(world, [], env);
  await run.death();
  const step = () => /^killed before: (.*)/m.exec(run.stderr())?.[1];
  await expect.poll(() => step() ?? run.stdout()).not.toBe('');
  return step();
}

async function killAtRequest(world: World, tap: EngineTap, trap: Trap, flags?: string[]): Promise<string | undefined> {
  const run = startDoomed(world, flags);
  let step: string | undefined;
  tap.arm(trap, (request) => {
    step = `${trap.when} ${request}`;
    run.child.kill('SIGKILL');
  });
  await run.death();
  tap.disarm();
  return step;
}

function running(world: World, pattern: RegExp) {
  return processesOf(world).filter(({ command }) => pattern.test(command));
}

async function expectRecovery({ world, expectSoundLaunch, expectCleanStop }: Victim, step: string | undefined) {
  await expect.poll(() => running(world, /\/doomed/), { message: step }).toEqual([]);
  await expectSoundLaunch(step);
  // Two would both write the audit log, and each would keep its own count of tokens.
  expect(running(world, /^\S*node .*proxy\.cjs/), step).toHaveLength(1);
  if (world.env.LEA_BACKEND === 'bubblewrap') {
    const registry = readdirSync(join(world.state, 'bubblewrap'), { recursive: true });
    expect(registry, step).toContainEqual(expect.stringContaining('--disable-userns'));
  }
  await expectCleanStop(step);
}

/** Kills at the first step, then at the second, until a launch gets to its command. Gives the steps. */
async function walk(victim: Victim, kill: (done: string[]) => Promise<string | undefined>): Promise<string> {
  const steps: (string | undefined)[] = [];
  await victim.expectCleanStop();
  do {
    steps.push(await kill(steps));
    await expectRecovery(victim, steps.at(-1));
  } while (steps.at(-1));
  await victim.expectNothingLost();
  return steps.join('\n');
}

describe('a launcher that is killed as it starts a sandbox', () => {
  test('on bubblewrap, around the start of the proxy and of the walls, does no harm', LONG, async () => {
    const victim = await createVictim('bubblewrap');
    await victim.expectCleanStop();

    for (const at of [
      /write .*proxy\.json/,
      /write .*disable-userns/,
      /feed .*bwrap 5/,
      /write .*bubblewrap.*\/N\.json #2/,
    ]) {
      const step = await killAtStep(victim.world, at);
      expect(step).toMatch(at);
      await expectRecovery(victim, step);
    }
    await victim.expectNothingLost();
  });

  test('on docker, with a request that the engine gets round to late, does no harm', LONG, async () => {
    const victim = await createVictim('docker');
    const { world } = victim;
    await victim.expectCleanStop();
    const tap = await EngineTap.before(world);
    const killHolding = async (at: RegExp, flags?: string[]) => {
      const step = await killAtRequest(world, tap, { at, when: 'holding' }, flags);
      expect(step).toBeDefined();
      return step;
    };

    // What it asked for appears just after the next launcher has looked for such remains.
    for (const [at, cue] of [
      [/POST \S*\/networks\/create/, /POST \S*\/networks\/create/],
      [/POST \S*\/containers\/create/, /DELETE \S*\/networks/],
    ]) {
      const step = await killHolding(at);
      let status: number | undefined;
      tap.ahead(cue, async () => {
        status = await tap.deliver();
      });
      await expectRecovery(victim, step);
      expect(status, step).toBe(201);
    }

    // Its command would start when the watchdog has been and gone.
    const step = await killHolding(/POST \S*\/exec\/\w+\/start/);
    await expect.poll(() => running(world, /reaper\.cjs/)).toEqual([]);
    await tap.deliver();
    await sleep(500);
    expect(running(world, /\/doomed/)).toEqual([]);
    await victim.expectSoundLaunch(step);

    // It was replacing the sandbox, and the engine is still removing that when the next launcher comes.
    const removal = await killHolding(/DELETE \S*\/containers/, ['--mount', world.mkdir(join(world.home, 'data'))]);
    tap.ahead(/DELETE \S*\/containers|POST \S*\/exec/, () => Promise.race([tap.deliver(), sleep(10)]));
    await expectRecovery(victim, removal);
    await victim.expectNothingLost();
  });

  test.each(BACKENDS)('on %s, before any change to a file or a process, does no harm', WALK, async (backend) => {
    const victim = await createVictim(backend);

    const steps = await walk(victim, (done) => killAtStep(victim.world, /./, done));

    expect(steps).toMatch(/snapshots\/\w+\.json.*spawn lea-watchdog.*seal\/key.*policy\.json.*audit log/s);
  });

  test.each(['before', 'after'] as const)('on docker, %s any act of the engine, does no harm', WALK, async (when) => {
    const victim = await createVictim('docker');
    await victim.expectCleanStop();
    const tap = await EngineTap.before(victim.world);

    const steps = await walk(victim, (done) => killAtRequest(victim.world, tap, { at: done.length + 1, when }));

    expect(steps).toMatch(/version.*networks\/create.*containers\/create.*\/start.*\/exec\/\w+\/start/s);
  });
});
