import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { docker } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

test.each(BACKENDS)('sudo and apt name lea install on %s', async (backend) => {
  const { stdout, stderr } = await new World({ backend }).inside(`
    sudo -E apt-get -y install tree 'x;y' htop=1; echo $?
    apt install -t stable sl; echo $?
    sudo id; echo $?
    apt-get --version >/dev/null; echo $?
    command -v dnf`);
  expect(stdout).toBe('1\n1\n1\n0\n');
  expect(stderr.match(/lea install.*/g)).toEqual(['lea install tree htop=1', 'lea install sl', 'lea install PACKAGE']);
});

test("without an image, lea install gives the host's command", async () => {
  const result = await new World({ backend: 'bubblewrap' }).lea(['install', 'tree']);
  expect(result.code).toBe(1);
  expect(result.stderr).toContain('sudo apt-get install tree');
});

test('lea install builds, saves, and leaves no pile of images', { ...FULL, timeout: 900_000 }, async () => {
  const world = new World({ config: '# mine\n' });
  const settings = () => readFileSync(join(world.leaHome, 'config.yaml'), 'utf8');
  const imageInUse = async () => (await world.inspect('agent')).Config.Image;

  const unknown = await world.lea(['install', 'tree', 'no-such-package']);
  expect(unknown.stderr).toContain('apt cannot find no-such-package, so nothing was saved.');
  expect(settings()).toBe('# mine\n');

  const busy = await world.occupy();
  const plain = await imageInUse();
  expect((await world.lea(['install', 'tree'])).stdout).toMatch(/Installed tree for \/.*busy with a run/s);
  expect(settings()).toMatch(/^# mine\nworkspaces:.*packages:\s+add: \[tree\]/s);
  busy.child.stdin.end();
  await busy.done;
  expect((await world.inside('tree --version')).code).toBe(0);
  const first = await imageInUse();
  await world.lea(['stop']);

  expect((await world.lea(['install', '--all', 'sl'])).stdout).not.toContain('busy');
  expect(settings()).toMatch(/^image:\s+packages:\s+add: \[sl\]/m);
  const both = await world.inside('command -v tree && ls /usr/games/sl');
  const second = await imageInUse();
  onTestFinished(async () => void (await world.lea(['stop']).then(() => docker('rmi', second))));
  expect(both.code).toBe(0);
  expect(both.stderr).not.toContain('building');
  expect(await docker('images', '-q', first)).toBe('');
  expect(await docker('images', '-q', plain)).not.toBe('');
});
