import { existsSync, watch } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, World } from '../support/world.ts';

const PROJECT = String.raw`set -e
  git init -q; mkdir src empty sealed; echo one > src/a; echo '*.log' > .gitignore
  git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
  echo uncommitted >> src/a; echo ignored > debug.log; head -c 3000000 /dev/urandom > large
  echo x > $'new\nline'; echo y > $'caf\xe9'; ln -s /etc/passwd link; echo z > sealed/file; echo s > secret
  echo '#!/bin/sh' > .git/hooks/pre-push; chmod 750 .git/hooks/pre-push; chmod 444 src/a; chmod 555 sealed`;
const CENSUS = String.raw`find . -printf '%p %y %m %u %l\n' | sort; find . -type f -print0 | sort -z | xargs -0 sha256sum`;

test.each(BACKENDS)('%s: everything that a run deletes or plants can be taken back', async (backend) => {
  const world = new World({ backend });
  expect((await world.onHost(PROJECT)).code).toBe(0);
  const before = (await world.onHost(CENSUS)).bytes();

  const wipe = `ls ${world.state}/sandboxes/*/snapshots; chmod -R u+rwX .; find . -mindepth 1 -delete; ls -A`;
  await world.onHost('chmod 0 secret');
  expect(await world.lea(['run', '--snapshot', 'sh', '-c', wipe])).toMatchObject({ code: 0, stdout: '.git\n' });
  const unasked = await world.lea(['undo', '--git']);
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  expect(unasked.stdout).toContain('restore   new\\u{a}line');
  expect(await world.lea(['undo', '--git', '--yes'])).toMatchObject({ code: 0 });
  expect((await world.onHost('stat -c %a secret; chmod 644 secret')).stdout).toBe('0\n');
  expect((await world.onHost(CENSUS)).bytes()).toEqual(before);

  expect((await world.inside('git log --format=%s')).stdout).toBe('first\n');
  const run = await world.occupy(['--snapshot']);
  const trap = `touch ${world.home}/ran`;
  await world.onHost(`for key in core.fsmonitor diff.external filter.x.clean; do git config $key '${trap}'; done
    echo '* filter=x' > .gitattributes; chmod 0 src`);
  expect(await world.lea(['undo', '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('still running'),
  });
  run.child.stdin.end();
  await run.done;
  const risky = await world.lea(['diff', '--risky', '--exit-code']);
  expect(risky).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^modified +\.git\/config\n +risky: .*fsmonitor/),
  });
  world.write('mine', 'written later');
  const undone = await world.lea(['undo', '--yes']);
  expect(undone).toMatchObject({ code: 0, stderr: expect.stringMatching(/edited after .* too: mine\n/) });
  expect((await world.onHost(CENSUS)).bytes()).toEqual(before);
  expect(existsSync(join(world.home, 'ran'))).toBe(false);
  const listed = JSON.parse((await world.lea(['snapshots', '--json'])).stdout);
  expect(listed.map((snapshot) => snapshot.before)).toEqual(['undo', 'run', 'undo', 'run']);

  await world.onHost(`touch new; chmod 500 ${world.state}/sandboxes/*/snapshots/objects`);
  const refused = await world.lea(['run', '--snapshot', 'echo', 'ran']);
  expect(refused).toMatchObject({ code: 125, stdout: '', stderr: expect.stringContaining('--no-snapshot') });
});

const REPOSITORY = 'git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first';
const snapshotRun = (world: World, script: string) => world.lea(['run', '--snapshot', 'bash', '-ec', script]);

test('an ignored SQLite database comes back sound and in its place, and .env keeps your edit', async () => {
  const world = new World({ backend: 'bubblewrap' });
  // It leaves without closing the database, so that the log stays.
  world.write(
    'app/add.py',
    `import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript('pragma journal_mode=wal; create table if not exists t(x)')
for _ in range(1300): db.execute('insert into t values (randomblob(4000))')
os._exit(0)`,
  );
  const check = `python3 -c 'import sqlite3; db = sqlite3.connect("app/dev.db")
print(*db.execute("pragma integrity_check").fetchone(), *db.execute("select count(*) from t").fetchone())'`;
  await world.onHost(`printf '*.db*\\n.env\\nnode_modules\\n' > .gitignore; echo A=1 > .env; mkdir node_modules; ${REPOSITORY}
    python3 app/add.py app/dev.db`);
  expect(existsSync(join(world.workspace, 'app/dev.db-wal'))).toBe(true);

  await snapshotRun(world, 'python3 app/add.py app/dev.db; git mv app server; rmdir node_modules');
  await snapshotRun(world, 'true');
  await world.onHost('sed -i s/1/2/ .env');

  expect((await world.lea(['snapshots'])).stdout).toMatch(/CHANGED\n.* 0 files\n.* 9 files\n$/);
  expect((await world.lea(['diff'])).stderr).toMatch(/gone, .*: node_modules\n.*left alone: \.env\n/s);
  expect(await world.lea(['undo', '--yes'])).toMatchObject({ code: 0 });
  expect((await world.onHost(`${check}; cat .env; ls`)).stdout).toBe('ok 1300\nA=2\napp\n');
});

testEach(BACKENDS, ['bubblewrap'])('%s: undo names the package that a run edited, and no other', async (backend) => {
  const world = new World({ backend });
  // As pnpm installs, by a hard link that lea replaces.
  await world.onHost(`git init -q; echo node_modules >.gitignore; mkdir -p node_modules/{edited,linked}
    touch ~/store node_modules/edited/index.js; ln ~/store node_modules/linked/index.js`);

  await snapshotRun(world, 'echo planted >node_modules/edited/index.js');

  expect((await world.lea(['undo', '--yes'])).stderr).toContain('no undo takes it back: node_modules (in edited). ');
  await world.onHost('sleep 0.02; rm -r node_modules; mkdir -p node_modules/edited');
  expect((await world.lea(['undo', '--yes'])).stderr).not.toContain('no undo takes it back');
  expect((await world.onHost('stat -c %h ~/store')).stdout).toBe('1\n');
});

testEach(['SIGINT', 'SIGKILL'], ['SIGKILL'])(
  'an undo that meets %s is reported, logged, taken back and finished',
  async (signal) => {
    const world = new World({ backend: 'bubblewrap' });
    await world.onHost('mkdir d; for n in {1000..3999}; do echo old $n > d/$n; done');
    await snapshotRun(world, 'for name in d/*; do echo new > $name; done');
    const olds = async () =>
      Number((await world.onHost('cd d; grep -l old * | wc -l; ls -A | grep -v "^[0-9]"')).stdout);
    const interrupt = async (...paths: string[]) => {
      const undo = world.start(['undo', '--yes', ...paths]);
      const watcher = watch(join(world.workspace, 'd'), () => undo.child.kill(signal) && watcher.close());
      const { stderr } = await undo.done;
      const said = signal === 'SIGINT' ? stderr : (await world.lea(['ls'])).stderr;
      const [, on, back] = /was interrupted.*\nTo finish it: (.*)\nTo take it back: (.*)/.exec(said);
      expect((await world.onHost('grep -l new d/*')).code).toBe(0);
      return { on, back };
    };

    await world.onHost(`echo mine >later; ${(await interrupt('d')).back} --yes`);
    expect((await world.onHost('cat later')).stdout).toBe('mine\n');
    expect([await olds(), (await world.lea(['ls'])).stderr]).toEqual([0, '']);
    await world.onHost(`${(await interrupt()).on} --yes`);
    expect([await olds(), (await world.lea(['ls'])).stderr]).toEqual([3000, '']);
    expect((await world.lea(['audit', '--result', 'interrupted', '--json'])).stdout.match(/"undo"/g)).toHaveLength(2);
  },
);

testEach(['docker', 'bubblewrap'], ['bubblewrap'])(
  'on %s, read-only data that the host replaces during a run is read-only again',
  async (backend) => {
    const world = new World({ backend });
    await world.onHost('mkdir data; printf "data/\\n*.bin\\n" >.gitignore; truncate -s 3G data/large model.bin');
    const script = `echo ready; read; for i in $(seq 100); do [ -w data -o -w model.bin ] && sleep 0.05; done
      touch data/added; echo x >model.bin`;
    const run = world.start(['run', '--snapshot', 'bash', '-c', script]);
    await expect.poll(run.stdout).toBe('ready\n');

    await world.onHost('rm -r data; mkdir data; touch data/new; echo new >next.bin; mv next.bin model.bin');
    run.child.stdin.end('\n');
    await run.done;

    expect((await world.onHost('ls data; cat model.bin')).stdout).toBe('new\nnew\n');
  },
);

test('a launch that needs more to be read-only waits for a busy sandbox, and locks nobody else out', async () => {
  const world = new World({ backend: 'bubblewrap' });
  world.write('.gitignore', 'out');
  const run = await world.occupy();
  await world.inside('mkdir out; truncate -s 3G out/large');

  expect(await snapshotRun(world, 'true')).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('read-only data out'),
  });
  expect([(await world.inside('true')).code, (await world.lea(['snapshots', '--json'])).stdout]).toEqual([0, '[]\n']);
  run.child.stdin.end();
  await run.done;
});
