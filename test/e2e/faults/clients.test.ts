import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { INSTALLED } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';
import { detach, installCopy, MONITOR, PROXY, pidsOf, rigMonitor, signal } from './support/fault.ts';
import { succeeds } from './support/household.ts';
import { expectNothingLeft } from './support/remains.ts';

const IN_USE = { code: 125, stdout: '', stderr: expect.stringMatching(/in use by another version.*lea stop/s) };

/** A copy in which the programs that `isNew` chooses are of another build. */
function installOtherBuild(world: World, isNew = (_name: string) => true): string {
  const [, build] = /"([0-9a-f]{64})"/.exec(readFileSync(join(INSTALLED, 'dist/lea.cjs'), 'utf8'));
  return installCopy(world, (text, name) => (isNew(name) ? text.replaceAll(build, 'another') : text));
}

test("another build's client can end a busy sandbox's run but not join it, and replaces an idle one", async () => {
  const world = new World({ backend: 'bubblewrap' });
  const id = await detach(world);
  const before = pidsOf(world, MONITOR);
  world.program = installOtherBuild(world);

  expect(await world.inside('echo ran')).toMatchObject(IN_USE);
  expect(await succeeds(world, ['kill', id])).toMatch(/^Ended sh/);
  expect(pidsOf(world, MONITOR)).toEqual(before);

  expect(await world.inside('echo ran')).toMatchObject({ code: 0, stdout: 'ran\n' });
  for (const part of [MONITOR, PROXY]) {
    expect(pidsOf(world, part)).toEqual(pidsOf(world, new RegExp(`${part.source}(?<=/copy/dist/\\w+\\.cjs)`)));
  }
});

test("another build's client is refused while a launch waits for an answer", FULL, async () => {
  const world = new World({
    backend: 'bubblewrap',
    config: { autonomy: 'supervised', commands: { allow: ['touch', 'echo'] } },
  });
  world.start(['run', 'touch', 'ran']);
  await expect.poll(() => succeeds(world, ['approvals']), { timeout: 60_000 }).toContain('touch ran');
  world.program = installOtherBuild(world);

  expect(await world.inside('echo ran')).toMatchObject(IN_USE);
});

test('a client that has outlived its installation is told so', async () => {
  const world = new World({ backend: 'bubblewrap' });
  world.program = installOtherBuild(world, (name) => name === 'monitor.cjs');

  expect(await world.inside('echo ran')).toMatchObject({ code: 125, stderr: expect.stringContaining('replaced') });
});

test.each(BACKENDS)('on %s, clients that come together to a dead monitor get one new one', FULL, async (backend) => {
  const world = new World({ backend });
  const id = await detach(world);
  signal(world, MONITOR);

  const numbers = Array.from({ length: 12 }, (_, index) => index);
  const results = await Promise.all(numbers.map((index) => world.inside(`echo ${index}; exit ${index}`)));

  expect(results).toMatchObject(numbers.map((code) => ({ code, stdout: `${code}\n` })));
  expect(results.filter(({ stderr }) => stderr.includes(`ended sh (${id})`))).toHaveLength(1);
  await expect.poll(() => [MONITOR, PROXY].map((part) => pidsOf(world, part).length)).toEqual([1, 1]);
  await succeeds(world, ['audit', 'verify']);
});

test.each(BACKENDS)(
  'on %s, lea stop ends a launch that it meets, or comes before it',
  { ...FULL, timeout: 300_000 },
  async (backend) => {
    const world = new World({ backend });
    const rig = rigMonitor(world);

    for (const at of [
      /^write .*record\.json/,
      /^write .*sandbox\.json #2/,
      /^write .*sandbox\.json #3/,
      /^write .*risks\//,
    ]) {
      rig.arm({ whom: 'monitor', at, with: 'SIGSTOP' });
      const run = world.start(['run', '--quiet', 'cat']);
      await expect.poll(rig.step, { timeout: 60_000 }).toBeDefined();
      const [monitor] = pidsOf(world, MONITOR);
      const stop = world.lea(['stop']);
      await expect.poll(() => pidsOf(world, /lea\.cjs stop/)).toHaveLength(1);
      process.kill(monitor, 'SIGCONT');

      expect(await stop, String(at)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Stopped/) });
      const { code, stderr } = await run.done;
      expect([125, 137], stderr).toContain(code);
      expect(stderr).toMatch(/was stopped|monitor has gone/);
      await expectNothingLeft(world, String(at));
    }
    await succeeds(world, ['run', 'true']);
  },
);
