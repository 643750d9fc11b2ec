import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { checkTaskName, sandboxId, workspaceHome } from '../../../src/sandbox/identity.ts';
import { describeLaunch } from '../../../src/sandbox/resolve.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { lossesOf } from '../../../src/supervision/tasks/drop.ts';
import { pathsOf, REPOSITORY, userWith } from '../support/tasks.ts';

const put = (...paths: string[]) =>
  paths.map((path) => `mkdir -p "$(dirname '${path}')"; echo x >'${path}'`).join('\n');

test('a copy has the checkout as it stands, its dependencies and what is included, and nothing hidden', async () => {
  const user = userWith(
    `printf 'node_modules\n*.log\ndata/\nvenv\n' >.gitignore; printf 'data/*.json\\r\ndata/.env\\r\n' >.worktreeinclude
    ${put('kept', 'gone', 'tracked.log', '.env.test')}; git init -q; git add -f .; git commit -qm one
    rm gone; echo dirty >kept; echo mine >>.git/info/exclude; mkdir -p ~/.config/git; echo '*.swp' >~/.config/git/ignore
    ${put('new', 'mine', 'a.swp', 'a.log', 'b.log', '.env', 'api/id_rsa', 'data/a.json', 'data/big.csv', 'data/.env')}
    ${put('node_modules/a/index.js', 'node_modules/a/.env', 'web/node_modules/b/index.js', 'venv/pyvenv.cfg')}
    ln .env second-name; ln -s a node_modules/link`,
    'tasks: { include: [./b.log] }',
  );
  const task = await user.start();
  expect(Object.keys(task.files()).sort()).toEqual([
    ...['.env.test', '.gitignore', '.worktreeinclude', 'b.log', 'data/a.json', 'kept', 'new'],
    ...[
      'node_modules/a/index.js',
      'node_modules/link',
      'tracked.log',
      'venv/pyvenv.cfg',
      'web/node_modules/b/index.js',
    ],
  ]);
  expect(task.withGit('git status -s')).toBe(' D gone\n M kept\n?? new\n');

  task.inside(`echo changed | tee node_modules/a/index.js b.log data/a.json c.log .env.local >.env.test`);
  expect(user.files()['node_modules/a/index.js']).toBe('x');
  const { changes, leftOut } = await task.diff();
  expect([pathsOf(changes), pathsOf(leftOut)]).toEqual([['.env.test'], ['.env.local', 'b.log', 'c.log', 'data']]);
  expect((await lossesOf(user.caller, task.target)).slice(1)).toEqual([
    expect.stringMatching(/cannot be applied.*: \.env\.local$/),
    expect.stringMatching(/git ignores.*: b\.log, c\.log, data\/$/),
  ]);
});

test('a file that is hidden from now on does not enter the next task', async () => {
  const user = userWith(`for n in $(seq 110); do mkdir d$n; echo x >d$n/key.pem; done`);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 5_000 });
  try {
    expect(Object.keys((await user.start('one')).files())).toHaveLength(110);
    user.onHost(`echo 'workspace: { hide: { add: ["**/*.pem"] } }' >~/.config/lea/config.yaml`);
    expect((await user.start('two')).files()).toEqual({});
  } finally {
    vi.useRealTimers();
  }
});

test('in a large copy, every kind of change is found without reading the rest', async () => {
  const user = userWith(`for n in $(seq 110); do mkdir d$n; echo x >d$n/a; done`);
  const task = await user.start();
  await new Promise((resolve) => setTimeout(resolve, 30));
  task.inside('echo y >d1/a; rm d2/a; echo x >d3/b; chmod +x d4/a; mkdir -p d5/e/f; echo z >d5/e/f/g');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 5_000 });
  try {
    expect(pathsOf((await task.diff()).changes)).toEqual(['d1/a', 'd2/a', 'd3/b', 'd4/a', 'd5/e/f/g']);
  } finally {
    vi.useRealTimers();
  }
});

test('a workspace that is a part of a repository goes by the rules above it', async () => {
  const user = userWith(`cd ..; git init -q; printf '*.log\n/app/out\n/top\n**/tmp/x\n' >.gitignore; cd app
    ${put('a.log', 'out/a', 'top', 'tmp/x', 'src/out')}`);
  expect(Object.keys((await user.start()).files()).sort()).toEqual(['src/out', 'top']);
});

test("--from has a commit's files, runs no filter, and writes through none of its links", async () => {
  const user = userWith(`echo node_modules >.gitignore; echo old >a; mkdir ~/outside; ln -s ~/outside web
    echo 'a filter=evil' >.gitattributes; ${REPOSITORY}; git branch old
    git rm -q web; echo new >a; ${put('web/index.js', 'web/node_modules/b/index.js', 'node_modules/a/index.js')}
    git add .; git commit -qm two; echo dirty >b; git config --global filter.evil.smudge 'touch ~/ran; cat'`);
  const task = await user.start('one', 'old');
  expect(task.files()).toMatchObject({ a: 'old', 'node_modules/a/index.js': 'x' });
  expect(task.withGit('git status -sb')).toBe('## old\n');
  expect([readdirSync(join(user.home, 'outside')), existsSync(join(user.home, 'ran'))]).toEqual([[], false]);

  task.inside('echo c >c');
  await task.apply();
  expect(user.files()).toMatchObject({ a: 'new', b: 'dirty', c: 'c' });
  await expect(user.start('one', 'main')).rejects.toThrow('exists, and did not start from main');
  await expect(user.start('two', 'nothing')).rejects.toThrow('nothing names no commit');
  expect(task.task.store.list().map(({ name }) => name)).toEqual(['one']);
});

test("a task's home is a copy of the workspace's, without its prompts and through none of its links", async () => {
  const user = userWith(put('../secret/key'));
  const { home } = workspaceHome(user.caller.paths, { workspace: user.workspace });
  mkdirSync(join(home, '.claude/projects'), { recursive: true });
  writeFileSync(join(home, '.claude/.credentials.json'), 'login', { mode: 0o600 });
  user.onHost(`cd ${home}; ${put('.claude/history.jsonl', '.codex/history.jsonl')}; ln -s ~/secret link`);
  const task = await user.start();
  expect(readFileSync(join(task.home, '.claude/.credentials.json'), 'utf8')).toBe('login');
  expect(statSync(join(task.home, '.claude/.credentials.json'))).toMatchObject({ mode: 0o100600, nlink: 1 });
  expect(user.onHost(`cd ${task.home}; find . -mindepth 1 -printf '%y %P\n' | sort`)).toBe(
    'd .claude\nd .codex\nf .claude/.credentials.json\nl link\n',
  );
});

test('no mount of a task shows the checkout, and only a mount that its launch names is writable', async () => {
  const user = userWith(
    `mkdir data ~/cache ~/out; ${REPOSITORY}`,
    'workspace: { mounts: ["~/cache:rw", "~/app/data:rw"], private: [node_modules] }',
  );
  const { task } = await user.start();
  const { plan } = describeLaunch(user.caller, findTarget(user.caller, { task: 'one', mount: ['../out:rw'] }));
  expect(
    plan.mounts.filter(({ source, target }) => !target.startsWith('/lea') && !source.includes('/stores/')),
  ).toEqual([
    { source: task.copy, target: user.workspace, writable: true },
    { source: join(user.home, 'cache'), target: join(user.home, 'cache'), writable: false },
    { source: join(user.home, 'out'), target: join(user.home, 'out'), writable: true },
  ]);
  expect(plan.mounts).toContainEqual({ source: task.store.borrowed, target: '/lea/borrowed', writable: false });
});

test('names', () => {
  for (const name of ['', '.held.json', '../a', 'a/b', '-a', 'a b', 'a'.repeat(65)]) {
    expect(() => checkTaskName(name)).toThrow('cannot be the name of a task');
  }
  expect(sandboxId(`/${'w'.repeat(99)}`, 't'.repeat(64)).length).toBeLessThan(64);
  expect(sandboxId('/app', 'a.b')).not.toBe(sandboxId('/app', 'a-b'));
});

test("--from keeps to the user's line ends and sparse checkout, and a narrower one deletes nothing", async () => {
  const user = userWith(`${put('a/file', 'b/file', 'c/file')}; ${REPOSITORY}
    git config core.autocrlf true; git sparse-checkout set a b; rm a/file b/file; git checkout -q .`);
  const task = await user.start('one', 'HEAD');
  expect(task.withGit('git status -s; ls; cat a/file')).toBe('a\nb\nx\r\n');
  task.withGit(`git sparse-checkout set a; printf 'y\\r\\n' >>a/file`);
  expect(pathsOf((await task.apply()).changes)).toEqual(['a/file']);
  expect(user.onHost('cat a/file b/file')).toBe('x\r\ny\r\nx\r\n');
});
