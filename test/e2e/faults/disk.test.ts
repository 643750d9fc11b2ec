import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isBeating } from '../support/heartbeat.ts';
import { FULL, fullUnless } from '../support/tiers.ts';
import type { Result, World } from '../support/world.ts';
import { detach } from './support/fault.ts';
import { contentsOf, filesUnder, settle, succeeds } from './support/household.ts';
import { type Resource, worldOnSmallDisk } from './support/small-disk.ts';

const CASES: { backend: string; resource: Resource; isInCi: boolean }[] = [
  { backend: 'bubblewrap', resource: 'blocks', isInCi: true },
  { backend: 'docker', resource: 'blocks', isInCi: false },
  { backend: 'bubblewrap', resource: 'inodes', isInCi: false },
  { backend: 'docker', resource: 'inodes', isInCi: true },
];

function expectNoRoom({ code, stderr }: Result, wanted: number, home: string) {
  expect(stderr).toMatch(/(disk is full|no space left).*\n.*(Free some disk space|free space)/);
  expect([code, stderr]).toEqual([wanted, expect.stringContaining(home)]);
}

/** A run that fetches each URL that it is given, and tells how that began. */
async function startFetcher(world: World) {
  const script = 'set -f; while read -r url; do curl -s "$url" | cut -d: -f1 | sort -u; echo over; done';
  const run = world.start(['run', '--quiet', 'bash', '-c', script]);
  const fetch = async (url: string) => {
    const seen = run.stdout().length;
    run.child.stdin.write(`${url}\n`);
    await expect.poll(() => run.stdout().slice(seen) || run.stderr(), { timeout: 60_000 }).toMatch(/over\n$/);
    return run.stdout().slice(seen, -'\nover\n'.length);
  };
  expect(await fetch('example.org')).toBe('hello from example.org/');
  return { run, fetch };
}

for (const { backend, resource, isInCi } of CASES) {
  const where = `on ${backend}, with no ${resource} left`;

  test(`${where}, commands say so and lose nothing`, fullUnless(isInCi && resource === 'blocks'), async () => {
    const { world, home, fill, makeRoom } = worldOnSmallDisk({ backend });
    const expectSound = await settle(world);
    const notes = world.write('notes', 'before');
    await succeeds(world, ['run', '--snapshot', 'sh', '-c', 'printf after >notes']);
    const stored = () =>
      contentsOf(filesUnder(home).filter((file) => /\/(keys|snapshots|stop)\/|config|egress|\.tmp$/.test(file)));
    const before = stored();

    fill(resource);
    expectNoRoom(await world.lea(['run', 'touch', 'ran']), 125, home);
    expectNoRoom(await world.lea(['run', 'touch', 'ran'], { cwd: world.mkdir(join(world.home, 'new')) }), 125, home);
    expectNoRoom(await world.lea(['key', 'set', 'anthropic'], { input: 'sk-test-another' }), 1, home);
    expectNoRoom(
      await world.lea(['egress', 'allow', 'unlisted.example']),
      1,
      resource === 'blocks' ? 'config.yaml' : home,
    );
    expectNoRoom(await world.lea(['egress', 'allow', '--for', '1h', 'unlisted.example']), 1, home);
    expectNoRoom(await world.lea(['undo', '--yes']), 1, home);
    expect([existsSync(join(world.workspace, 'ran')), readFileSync(notes, 'utf8')]).toEqual([false, 'after']);
    expect(stored()).toEqual(before);

    makeRoom();
    // There is room for a launch now, but not for a copy of this.
    const large = world.write('large', randomBytes(9 << 20));
    expectNoRoom(await world.lea(['run', '--snapshot', 'touch', 'ran']), 125, home);
    expectNoRoom(await world.lea(['undo', '--yes']), 1, home);
    expect(stored()).toEqual(before);
    rmSync(large);

    await expectSound();
    await succeeds(world, ['undo', '--yes']);
    expect(readFileSync(notes, 'utf8')).toBe('before');
    await succeeds(world, ['key', 'set', 'openai'], { input: 'sk-test-another' });
    await succeeds(world, ['egress', 'allow', 'late.example']);
    await succeeds(world, ['audit', 'verify']);
  });

  test(`${where}, a running proxy keeps its rules and every stop works`, fullUnless(isInCi), async () => {
    const config = { egress: { allow: ['example.org'] } };
    const { world, fill, makeRoom } = worldOnSmallDisk({ backend });
    world.configure(config);
    const { run, fetch } = await startFetcher(world);
    const lines = async (...filter: string[]) =>
      (await succeeds(world, ['audit', '--json', ...filter]))
        .split('\n')
        .flatMap((line) => (line ? JSON.parse(line) : []));

    fill(resource);
    // More lines than the log's last block has room for.
    expect(await fetch('unlisted.example/[1-40]')).toBe('lea refused unlisted.example');
    expect(await fetch('example.org')).toBe('hello from example.org/');
    await succeeds(world, ['estop', 'domain', 'example.org']);
    expect(await fetch('example.org')).toBe('lea refused example.org');

    makeRoom();
    if (resource === 'blocks') await expect.poll(() => lines('--result', 'lost')).toHaveLength(1);
    expect(await fetch('unlisted.example')).toBe('lea refused unlisted.example');
    const [refusals, [gap]] = [await lines('--result', 'refused'), await lines('--result', 'lost')];
    const lost = Number.parseInt(gap?.reason ?? '0', 10);
    expect([refusals.length + lost, lost > 0]).toEqual([42, resource === 'blocks']);

    fill(resource);
    await succeeds(world, ['estop']);
    expect((await run.done).code).not.toBe(0);

    makeRoom();
    expect((await world.lea(['run', 'true'])).code).toBe(126);
    await succeeds(world, ['resume', 'kill-all']);
    expect((await world.inside('curl -s example.org')).stdout).toContain('lea resume domain');
    expect(JSON.parse(await succeeds(world, ['audit', 'verify', '--json']))).toMatchObject({ intact: true, torn: [] });
  });

  test(`${where}, a detached run goes on, and its exit code is kept`, FULL, async () => {
    const { world, fill, makeRoom } = worldOnSmallDisk({ backend });
    const id = await detach(world, 'until [ -e end ]; do echo >>beats; sleep 0.1; done; seq 100000; exit 3');

    fill(resource);
    expect((await world.lea(['run', '--detach', 'true'])).code).toBe(125);
    expect(await isBeating(world)).toBe(true);
    world.write('end', '');
    expect((await world.lea(['wait', id])).code).toBe(3);

    makeRoom();
    expect((await world.lea(['wait', id])).code).toBe(3);
    await succeeds(world, ['run', 'true']);
  });
}
