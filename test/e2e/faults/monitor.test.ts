import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BEAT, isBeating } from '../support/heartbeat.ts';
import { docker } from '../support/testbed.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, ROOT, World } from '../support/world.ts';
import { detach, FREEZE, MONITOR, type Rig, rigMonitor, signal } from './support/fault.ts';
import { succeeds } from './support/household.ts';
import { expectNothingLeft } from './support/remains.ts';
import { createVictim, walk } from './support/victim.ts';

const BUILDING = { timeout: 400_000 };
const WALK = { ...FULL, timeout: 3_000_000 };

/** Kills the monitor somewhere in a detached run's life. Whatever the run did is told all the same. */
async function killInRun(world: World, rig: Rig, at: RegExp, spared: string[] = []): Promise<string | undefined> {
  const risky = join(world.workspace, '.envrc');
  rig.arm({ whom: 'monitor', at, spared });
  const launched = await world.lea(['run', '--detach', '--snapshot', 'sh', '-c', 'echo risky >.envrc; exit 3']);
  const waited = launched.code === 0 ? await world.lea(['wait', launched.stdout.trim()]) : launched;
  const step = rig.disarm();
  const listed = await world.lea(['ps', '--json']);

  const told = [launched, waited, listed].map(({ stderr }) => stderr).join('');
  expect(step ? [3, 125, 137] : [3], `${step}\n${told}`).toContain(waited.code);
  expect(JSON.parse(listed.stdout), step).toEqual([]);
  if (existsSync(risky)) expect(told, step).toContain('.envrc');
  rmSync(risky, { force: true });
  return step;
}

describe('a monitor that is killed', () => {
  testEach(BACKENDS, ['docker'])('on %s, takes its runs with it, and the next lea tells all', async (backend) => {
    const world = new World({ backend });
    const attached = await world.occupy();
    const id = await detach(world, 'echo output; echo risky >.envrc; curl -so /dev/null unlisted.example');
    const follower = world.start(['logs', '--follow', id]);
    await expect.poll(follower.stdout).toBe('output\n');

    signal(world, MONITOR);

    expect(await attached.done).toMatchObject({ code: 125, stderr: expect.stringContaining('monitor has gone') });
    expect(await follower.done).toMatchObject({ code: 0, stdout: 'output\n' });
    await expect.poll(() => isBeating(world)).toBe(false);
    const { stdout, stderr } = await world.lea(['ps', '--all', '--json']);
    expect(JSON.parse(stdout)).toMatchObject([{ id, state: 'exited', exitCode: 137 }]);
    expect(follower.stderr() + stderr).toMatch(
      new RegExp(
        `was killed.*ended sh \\(\\w+\\), sh \\(${id}\\).*refused.*unlisted.example.*risky changes.*\\.envrc`,
        's',
      ),
    );
    await expectNothingLeft(world);
    expect(await world.lea(['wait', id])).toMatchObject({ code: 137, stderr: '' });
    expect(await world.inside('echo ran')).toMatchObject({ code: 0, stdout: 'ran\n', stderr: '' });
  });

  testEach(
    [
      { name: 'docker', backend: 'docker' },
      { name: 'docker as root', backend: 'docker', user: ROOT },
      { name: 'docker with nested containers', backend: 'docker', config: { nested: true } },
      { name: 'gvisor', backend: 'gvisor' },
      { name: 'bubblewrap', backend: 'bubblewrap' },
      { name: 'firejail', backend: 'firejail' },
    ],
    ({ name }) => name === 'docker',
  )('on $name, takes with it a run that froze the guest', BUILDING, async ({ name, ...options }) => {
    const world = new World(options);
    // More input than any pipe holds waits for the guest, ahead of the end of its stdin.
    const run = world.start(['run', 'sh', '-c', `${FREEZE}; ${BEAT}`]);
    await expect.poll(() => isBeating(world), BUILDING).toBe(true);
    run.child.stdin.write(Buffer.alloc(4 << 20));
    expect(await isBeating(world)).toBe(true);

    signal(world, MONITOR);

    await expect.poll(() => isBeating(world)).toBe(false);
    expect((await world.lea(['ls'])).stderr).toContain('which ended sh');
    await expectNothingLeft(world);
  });

  test('on docker, is missed by an init that cannot be stopped or looked into', async () => {
    const world = new World();
    await detach(world);

    // Through the engine, as the run's user but without Landlock, which not every kernel has.
    const script = `${FREEZE}; kill -STOP 1; readlink /proc/1/fd/0 || echo closed`;
    expect(await docker('exec', (await world.inspect('agent')).Id, 'sh', '-c', script)).toBe('closed');
    signal(world, MONITOR);

    await expect.poll(() => isBeating(world)).toBe(false);
  });

  test('on gvisor, leaves a run that froze the init too for the next lea to end', FULL, async () => {
    const world = new World({ backend: 'gvisor' });
    const id = await detach(world, `${FREEZE} 1`);

    signal(world, MONITOR);

    expect((await world.lea(['ls'])).stderr).toContain(`ended sh (${id})`);
    expect(await isBeating(world)).toBe(false);
    await expectNothingLeft(world);
  });

  testEach(
    ['docker', 'gvisor'].flatMap((backend) => ['ls', 'stop', 'estop', 'run true'].map((next) => [backend, next])),
    ([backend, next]) => backend === 'docker' && next === 'stop',
  )('on %s, leaves a paused container that lea %s removes', async ([backend, next]) => {
    const world = new World({ backend });
    const id = await detach(world);
    const { Id } = await world.inspect('agent');
    await docker('pause', Id);
    expect(await succeeds(world, ['ls'])).toMatch(/^app-\w+ +running /m);

    signal(world, MONITOR);

    const told = expect.stringContaining(`ended sh (${id})`);
    expect(await world.lea(next.split(' '))).toMatchObject({ code: 0, stderr: told });
    expect(await docker('ps', '--all', '--quiet', `--filter=id=${Id}`)).toBe('');
    if (next === 'run true') await succeeds(world, ['stop']);
    await expectNothingLeft(world);
  });

  test('as it stores the report on a detached run does not lose it', async () => {
    const world = new World({ backend: 'bubblewrap' });

    expect(await killInRun(world, rigMonitor(world), /write .*\/notices\//)).toBeDefined();
  });

  test.each(BACKENDS)("on %s, at any step from a start to a run's end, does no harm", WALK, async (backend) => {
    const victim = await createVictim(backend);
    const rig = rigMonitor(victim.world);

    // So many runs change something that the first snapshot is pruned.
    const steps = await walk(victim, (done) => killInRun(victim.world, rig, /./, done), { isPruned: true });

    expect(steps).toMatch(/snapshots\/\w+\.json.*seal\/key.*policy\.json.*audit log.*run\.json #2.*notices/s);
  });
});
