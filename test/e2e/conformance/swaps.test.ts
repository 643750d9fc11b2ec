import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeEach } from '../support/tiers.ts';
import { driveBackend } from '../support/walls.ts';
import { EVERYWHERE, World } from '../support/world.ts';

const RENAMEAT2 = process.arch === 'x64' ? 316 : 276;
const CHANGED = 'changed as it was being mounted';

describeEach(EVERYWHERE)('on $backend, as $who', ({ backend, user }) => {
  function neighbours() {
    const world = new World({ backend, user });
    const [outer, secrets] = [join(world.home, 'outer'), join(world.home, 'secrets')];
    world.write(join(outer, 'inner/file'), 'plain\n');
    world.write(join(secrets, 'file'), 'secret\n');
    symlinkSync(secrets, join(outer, 'link'));
    const inner = join(outer, 'inner');
    /** Does in a loop what a sandbox that can write `outer` could. */
    const keep = async (perl: string) => {
      const script = `$| = 1; for (my $round = 0; ; $round++) { ${perl}; print "begun" unless $round }`;
      const loop = world.spawn(['perl', '-e', script], { cwd: outer });
      await expect.poll(loop.stdout).toBe('begun');
    };
    const exchange = `syscall(${RENAMEAT2}, -100, my $one = "inner", -100, my $other = "link", 2) == 0 or die $!`;
    const swap = () => keep(`for (1, 2) { ${exchange}; select undef, undef, undef, 0.0005 }`);
    return { world, inner, keep, swap, walls: driveBackend(world) };
  }

  test('no sandbox starts while a link is swapped in and out of what it mounts', async () => {
    const { inner, swap, walls } = neighbours();
    await swap();

    for (let round = 0; round < 4; round++) {
      await expect(walls.start([{ source: inner, target: inner, writable: false }])).rejects.toThrow(CHANGED);
      await walls.call('remove');
    }
  });

  test('a neighbour that only writes files holds up no start', async () => {
    const { inner, keep, walls } = neighbours();
    await keep('for ("new", "inner/new") { mkdir $_; rmdir $_ } select undef, undef, undef, 0.001');

    await walls.start([{ source: inner, target: inner, writable: false }]);

    expect(await walls.call('run', `cat ${inner}/file`)).toBe('plain\n');
  });

  test.runIf(['docker', 'bubblewrap'].includes(backend))('nor is such a source added to a running one', async () => {
    const { world, inner, swap, walls } = neighbours();
    const target = world.mkdir('shown');
    await walls.start();
    await swap();

    for (let round = 0; round < 8; round++) {
      await expect(walls.call('mount', [{ source: inner, target, writable: false }])).rejects.toThrow();
    }

    expect(await walls.call('run', 'ls shown')).toBe('');
  });
});
