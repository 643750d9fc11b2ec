import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS, BUBBLEWRAP, DOCKER, EVERYWHERE, ORDINARY, ROOT, World } from '../support/world.ts';

// A Mac's first user and Linux's: ids that images tend to have given to something else.
const USERS = [{ uid: 501, gid: 20 }, { uid: 1000, gid: 1000 }, ORDINARY, ROOT];

describe.each(BACKENDS)('host ids on %s', (backend) => {
  test.each(USERS)('%j has a name, a lasting home, and owns what it writes', async (user) => {
    const world = new World({ backend, user });

    const first = await world.inside('set -e; echo kept >~/note; touch made; id -u; id -g; whoami; echo "$USER"');
    expect(first).toMatchObject({ code: 0, stderr: '' });
    expect(first.stdout).toMatch(new RegExp(`^${user.uid}\n${user.gid}\n([a-z]\\S*)\n\\1\n$`));
    expect(statSync(join(world.workspace, 'made'))).toMatchObject(user);

    expect((await world.lea(['stop'])).stdout).toMatch(/^Stopped /);
    expect(await world.inside('cat ~/note')).toMatchObject({ code: 0, stdout: 'kept\n' });
  });
});

describeEach(EVERYWHERE, [DOCKER, BUBBLEWRAP])('workspaces on $backend, as $who', (where) => {
  test('folders with one name, or with a space or a dot, each get their own sandbox and mount', async () => {
    const world = new World(where);
    const folders = ['app', 'other/app', 'my app.v2'].map((name) => world.mkdir(join(world.home, name)));

    for (const cwd of folders) {
      const result = await world.inside('pwd >>~/visits; cp ~/visits seen', { cwd });
      expect(result).toMatchObject({ code: 0, stderr: '' });
      expect(readFileSync(join(cwd, 'seen'), 'utf8')).toBe(`${cwd}\n`);
    }

    expect((await world.sandboxes()).map(({ workspace }) => workspace).sort()).toEqual(folders.sort());
  });

  test('a run from a subdirectory starts there and sees the whole repository', async () => {
    const world = new World(where);
    expect(await world.onHost('git init -q')).toMatchObject({ code: 0 });
    const cwd = world.mkdir('src/deep');

    const result = await world.inside('pwd; echo "$LEA_WORKSPACE"; git rev-parse --show-toplevel', { cwd });

    expect(result).toMatchObject({ code: 0, stdout: `${cwd}\n${world.workspace}\n${world.workspace}\n` });
  });

  test("a run's environment is built, not inherited", async () => {
    const world = new World(where);
    const passed = { TERM: 'vt100', LANG: 'C.utf8', LC_ALL: 'C', LC_CTYPE: 'POSIX', TZ: 'Asia/Tokyo' };
    const kept = { EDITOR: 'host-only', DEPLOY_TOKEN: 'host-only', LC_SMUGGLED: 'host-only', USER: 'host-only' };

    const { stdout } = await world.lea(['run', 'env', '-0'], { env: { ...passed, ...kept } });

    const inside = Object.fromEntries(stdout.split('\0').map((line) => line.split(/=(.*)/s)));
    const [sandbox] = await world.sandboxes();
    const proxy = expect.stringMatching(/^http:\/\/.+:\d+$/);
    expect(inside).toMatchObject({
      ...passed,
      PATH: expect.stringContaining('/usr/bin'),
      HOME: where.backend === 'firejail' ? join(world.state, 'homes', sandbox.id, 'home') : '/lea/home',
      SHELL: '/bin/bash',
      TMPDIR: '/tmp',
      USER: expect.any(String),
      LOGNAME: inside.USER,
      HTTP_PROXY: proxy,
      HTTPS_PROXY: proxy,
      http_proxy: proxy,
      https_proxy: proxy,
      NO_PROXY: expect.stringContaining('localhost'),
      LEA_SANDBOX: sandbox.id,
      LEA_RUN_ID: expect.stringMatching(/^\w+$/),
      LEA_WORKSPACE: world.workspace,
    });
    expect(stdout).not.toContain('host-only');
    expect(inside).not.toHaveProperty('DOCKER_HOST');
    const own = Object.keys(inside).filter((name) => name.startsWith('LEA_') && name !== 'LEA_PATH');
    expect(own.sort()).toEqual(['LEA_RUN_ID', 'LEA_SANDBOX', 'LEA_WORKSPACE']);
  });
});
