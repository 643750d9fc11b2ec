import { expect, test } from 'vitest';
import { BEAT, isBeating } from '../support/heartbeat.ts';
import { describeEach, FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';
import { detach, FREEZE, GUEST, installCopy, MONITOR, rigMonitor, signal } from './support/fault.ts';
import { succeeds } from './support/household.ts';
import { expectNothingLeft } from './support/remains.ts';

const HUNG = expect.stringContaining('guest did not answer');

describeEach(BACKENDS, ['bubblewrap'])('on %s', (backend) => {
  test('denials and every level of stop hold while the monitor hangs', async () => {
    const world = new World({
      backend,
      config: { egress: { allow: ['one.example', 'two.example', 'three.example'] } },
    });
    // Through the workspace, since the monitor passes no output on.
    const fetches = `curl -s one.example two.example three.example | cut -d: -f1 >draft; mv draft seen`;
    const id = await detach(world, `(while :; do ${fetches}; sleep 0.3; done) & true`);
    const sees = (text: string) => expect.poll(async () => (await world.onHost('cat seen')).stdout).toContain(text);
    const waiter = world.start(['wait', id]);
    await sees('hello from three.example');

    signal(world, MONITOR, 'SIGSTOP');

    await succeeds(world, ['egress', 'deny', 'one.example']);
    await succeeds(world, ['estop', 'domain', 'two.example']);
    await succeeds(world, ['estop', 'tool', 'git']);
    await sees('lea refused one.example\nlea refused two.example\nhello from three.example');
    await succeeds(world, ['estop', 'network']);
    await sees('lea refused three.example');
    const named = expect.stringMatching(new RegExp(`did not answer.*ended sh \\(${id}\\)`, 's'));
    expect(await world.lea(['estop'])).toMatchObject({ code: 0, stderr: named });
    expect((await waiter.done).code).toBe(137);
    await expectNothingLeft(world);
    await succeeds(world, ['resume']);
    await succeeds(world, ['run', 'true']);
  });

  test('the proxy cuts the traffic while the monitor stays silent, and no longer', FULL, async () => {
    const world = new World({ backend, config: { egress: { allow: ['one.example'] } } });
    // This proxy bears the silence of two heartbeats, and not of a minute.
    world.program = installCopy(world, (text) => text.replace('serving:6e4', 'serving:12e3'));
    await detach(world, '(while :; do curl -s one.example >draft; mv draft seen; sleep 1; done) & true');
    const seen = async () => (await world.onHost('cat seen')).stdout;
    await expect.poll(seen).toContain('hello');

    const monitor = signal(world, MONITOR, 'SIGSTOP');
    await expect.poll(seen, { timeout: 45_000 }).toContain('monitor does not answer');

    process.kill(monitor, 'SIGCONT');
    await expect.poll(seen).toContain('hello');
  });

  test.each(['stop', 'estop'])("lea %s ends a monitor that hangs with the sandbox's lock", FULL, async (command) => {
    const world = new World({ backend });
    const rig = rigMonitor(world);
    rig.arm({ whom: 'monitor', at: /^write .*policy\.json/, with: 'SIGSTOP' });
    const run = world.start(['run', 'echo', 'ran']);
    await expect.poll(rig.step, { timeout: 60_000 }).toBeDefined();

    expect(await world.lea([command])).toMatchObject({ code: 0, stderr: expect.stringContaining('did not answer') });

    expect(await run.done).toMatchObject({ code: 125, stdout: '' });
    await expectNothingLeft(world);
    await succeeds(world, ['resume']);
    await succeeds(world, ['run', 'true']);
  });

  test('lea stop ends a monitor that has lost its socket', FULL, async () => {
    const world = new World({ backend });
    const run = await world.occupy();
    await world.onHost('rm "$LEA_HOME"/state/monitors/*.sock');
    signal(world, MONITOR, 'SIGSTOP');

    expect(await world.lea(['stop'])).toMatchObject({ code: 0, stderr: expect.stringContaining('did not answer') });

    expect((await run.done).code).toBe(125);
    await succeeds(world, ['run', 'true']);
  });

  test('a launch replaces a guest that a run has frozen', async () => {
    const world = new World({ backend });
    const id = await detach(world, FREEZE);

    await succeeds(world, ['run', 'true']);

    expect(await isBeating(world)).toBe(false);
    expect((await world.lea(['wait', id])).code).toBe(137);
  });

  test('lea kill and SIGTERM end a run that has frozen its guest', FULL, async () => {
    const world = new World({ backend });
    const id = await detach(world, FREEZE);
    expect(await world.lea(['kill', id])).toMatchObject({ code: 0, stderr: HUNG });
    expect(await isBeating(world)).toBe(false);

    const run = world.start(['run', 'sh', '-c', `${FREEZE}; ${BEAT}`]);
    await expect.poll(() => isBeating(world), { timeout: 60_000 }).toBe(true);
    run.child.kill('SIGTERM');
    await run.done;
    await expect.poll(() => isBeating(world)).toBe(false);
    await succeeds(world, ['run', 'true']);
  });

  test('a guest that is killed takes its runs with it, and they are told', FULL, async () => {
    const world = new World({ backend });
    const attached = await world.occupy();
    const id = await detach(world, 'echo risky >.envrc');

    signal(world, GUEST);

    expect(await attached.done).toMatchObject({ code: 137, stderr: expect.stringContaining('the sandbox died') });
    const told = expect.stringMatching(/the sandbox died.*\.envrc/s);
    expect(await world.lea(['wait', id])).toMatchObject({ code: 137, stderr: told });
    await expect.poll(() => isBeating(world)).toBe(false);
    await succeeds(world, ['run', 'true']);
  });
});
