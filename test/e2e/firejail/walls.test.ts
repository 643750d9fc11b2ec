import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKOUT, exec } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const backend = 'firejail';

/** Runs lea behind a prefix that root starts. */
function leaBehind(prefix: string[], world: World, args: string[]) {
  const [program, ...rest] = [...prefix, ...world.asUser([world.program, ...args])];
  return spawnSync(program, rest, { cwd: world.workspace, encoding: 'utf8', input: '' });
}

test("hidden files, lea's own parts and the rest of the host are closed, whatever the user's profiles say", async () => {
  const world = new World({ backend, config: { workspace: { hide: ['.env', 'my app/.env'] } } });
  world.write('my app/.env', 'TOKEN=made-up');
  world.write('.env', 'TOKEN=made-up');
  world.write(join(world.home, '.Xauthority'), 'made-up cookie');
  world.write(join(world.home, 'notes/a'), 'noted\n');
  for (const name of ['default.profile', 'perl.profile', 'globals.local']) {
    world.write(join(world.home, '.config/firejail', name), 'ignore blacklist\nignore net\n');
  }

  const script = `exec 2>/dev/null
    cat .env */.env ${world.home}/.Xauthority ${world.home}/notes/a
    mv 'my app' moved && cat moved/.env
    guest=$(dirname "$(command -v pbcopy)")/..
    for path in .env "$guest/enter.sh" ${world.state}/agents/made ${world.home}/notes/a; do
      echo >>"$path" && echo wrote "$path"
    done
    ls -A /tmp /run; test -e "$guest/enter.sh" && echo /lea/home`;
  const result = await world.lea(['run', '--quiet', '--mount', `${world.home}/notes:ro`, 'bash', '-c', script]);

  expect(result).toMatchObject({ stdout: 'noted\n/run:\nfirejail\n\n/tmp:\n/lea/home\n', stderr: '' });
  expect(readFileSync(join(world.workspace, '.env'), 'utf8')).toBe('TOKEN=made-up');
});

test('the doctor finds Firejail usable', async () => {
  const { stdout } = await new World({ backend }).lea(['doctor']);

  expect(stdout).toContain('Sandboxes are built by firejail');
});

test('with user namespaces off, bubblewrap names Firejail as a way out, and it works', FULL, async () => {
  const world = new World({ backend, config: { egress: { allow: ['example.org'] } } });
  const off = join(world.root, 'no-user-namespaces');
  await exec('gcc', ['-o', off, join(CHECKOUT, 'test/fixtures/no-user-namespaces.c')]);

  const refused = leaBehind([off], world, ['run', '--backend', 'bubblewrap', 'true']);
  expect(refused).toMatchObject({ status: 125, stderr: expect.stringContaining('--backend firejail') });
  const ran = leaBehind([off], world, ['run', 'curl', '-s', 'example.org']);
  expect(ran).toMatchObject({ status: 0, stdout: 'hello from example.org/\n' });
});

test("a wall that Firejail's settings switch off stops the run", FULL, () => {
  const world = new World({ backend });
  const settings = world.write(join(world.root, 'firejail.config'), 'private-etc no\n');
  const mount = 'mount --bind "$0" /etc/firejail/firejail.config; exec "$@"';

  const result = leaBehind(['unshare', '--mount', 'sh', '-ec', mount, settings], world, ['run', 'touch', 'ran']);

  expect(result).toMatchObject({ status: 125, stderr: expect.stringContaining('/etc is not hidden') });
  expect(existsSync(join(world.workspace, 'ran'))).toBe(false);
});
