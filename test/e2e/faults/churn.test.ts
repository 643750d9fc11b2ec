import { join } from 'node:path';
import { expect } from 'vitest';
import { docker } from '../support/testbed.ts';
import { describeEach, FULL, testEach } from '../support/tiers.ts';
import { BACKENDS } from '../support/world.ts';
import { engineObjects, expectNothingLeft } from './support/remains.ts';
import { createVictim } from './support/victim.ts';

// Twenty sandboxes have forty networks, and Docker's default pools have room for 31.
describeEach([
  { count: 4, together: 2 },
  { count: 40, together: 5, ...FULL },
])('$count sandboxes, half of them up at once', ({ count, together }) => {
  testEach(BACKENDS, ['bubblewrap'])('on %s, leave nothing behind', { timeout: 30_000 * count }, async (backend) => {
    const victim = await createVictim(backend);
    const { world } = victim;
    const half = count / 2;
    const folders = Array.from({ length: count }, (_, index) => world.mkdir(join(world.home, `project-${index}`)));
    const start = async (cwd: string) => {
      const result = await world.inside('setsid sleep 600 >/dev/null 2>&1 & curl -sS example.org', { cwd });
      expect(result).toMatchObject({ code: 0, stdout: 'hello from example.org/\n', stderr: '' });
    };
    const stop = async (cwd: string) => {
      const result = await world.lea(['stop'], { cwd });
      expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Stopped/), stderr: '' });
    };
    const inGroups = async (work: (index: number) => Promise<unknown>) => {
      for (let first = 0; first < half; first += together) {
        await Promise.all(Array.from({ length: together }, (_, offset) => work(first + offset)));
      }
    };

    await inGroups((index) => start(folders[index]));
    if (backend === 'docker') {
      expect(await engineObjects(world, 'network')).toHaveLength(2 * (half + 1));
      // A volume that the engine made up would have no label to be found by.
      const containers = await engineObjects(world, 'container');
      expect(await docker('inspect', '--format={{range .Mounts}}{{.Name}}{{end}}', ...containers)).toBe('');
    }
    await inGroups((index) => Promise.all([stop(folders[index]), start(folders[half + index])]));

    const idle = (await world.sandboxes()).flatMap(({ state, workspace }) => (state === 'idle' ? workspace : []));
    expect(idle.sort()).toEqual([world.workspace, ...folders.slice(half)].sort());
    await victim.expectSoundLaunch();
    expect(await world.lea(['stop', '--all'])).toMatchObject({ code: 0, stderr: '' });
    await expectNothingLeft(world);
    await victim.expectNothingLost();
  });
});
