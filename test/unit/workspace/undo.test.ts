import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { withOutcomes } from '../../../src/workspace/snapshots/history.ts';
import { review } from '../../../src/workspace/snapshots/review.ts';
import { COMMIT, project } from '../support/project.ts';

const REPOSITORY = `git init -q; git add .; ${COMMIT} first`;
const CENSUS = `find . -printf '%p %y %m %l\\n' | sort; find . -type f -print0 | sort -z | xargs -0 sha256sum`;
/** A signal that is raised once an undo has taken so many steps. */
const after = (steps: number) => () => ({
  get aborted() {
    return steps-- <= 0;
  },
});

describe('a database', () => {
  const FILES = { '.gitignore': '*.db*', 'dev.db': 'old', 'dev.db-wal': 'old log', other: 'old' };
  const WRITE = 'for name in dev.db dev.db-wal dev.db-shm other; do printf new > $name; done';
  const READ = 'tail -n +1 dev.db* | tr -d "\\n"';
  const [OLD, NEW] = [
    '==> dev.db <==old==> dev.db-wal <==old log',
    '==> dev.db <==new==> dev.db-shm <==new==> dev.db-wal <==new',
  ];

  test.each(['dev.db', 'dev.db-wal'])('goes back with its logs when only %s is named', async (path) => {
    const { sh, undo } = await project(FILES);
    sh(WRITE);
    await undo({ paths: [path] });
    expect([sh(READ), sh('cat other')]).toEqual([OLD, 'new']);
  });

  test.each([0, 1, 2])('is all old or all new when an undo stops after %i steps', async (steps) => {
    const { sh, undo } = await project(FILES);
    sh(WRITE);
    await undo({}, after(steps));
    expect([OLD, NEW]).toContain(sh(READ));
  });

  test.each([
    ['its log', 'old log', NEW],
    ['a file of its directory', 'old page', OLD],
  ])('is not touched when the copy of %s is damaged', async (_what, content, database) => {
    const { sh, undo, state, store } = await project({ ...FILES, 'pg.db/a': 'old page', 'pg.db/b': 'b' });
    writeFileSync(join(state, 'objects', store.objects.put(Buffer.from(content))), 'bad');
    sh(`${WRITE}; printf new | tee pg.db/a pg.db/b pg.db/c`);
    expect((await undo()).failures.length).toBe(3);
    expect([sh(READ), sh('cat pg.db/*')]).toEqual([database, database === OLD ? 'newnewnew' : 'old pageb']);
  });

  test('is left alone when the snapshot has its log and not the database', async () => {
    const { sh, undo, store } = await project(FILES, '', { scratch: ['dev.db'] });
    // As a tree is that leaves out large ignored files.
    const whole = await store.scan({ limit: 2 ** 31, scratch: [] });
    const gaps = [{ path: 'dev.db', why: 'ignored' }];
    store.close(store.add({ ...whole, gaps, scope: undefined }, { id: 'b1', before: 'run', program: 'test' }));
    sh(WRITE);
    await undo({ to: 'b1' });
    expect([sh(READ), sh('cat other')]).toEqual([NEW, 'old']);
  });

  test.runIf(process.platform === 'linux')('is not swapped under a program that has it open', async () => {
    const { root, sh, undo } = await project(FILES);
    sh(WRITE);
    const server = spawn('sh', ['-c', 'exec 3<>dev.db; echo; exec cat'], { cwd: root });
    onTestFinished(() => void server.kill());
    await once(server.stdout, 'data');
    await expect(undo()).rejects.toThrow(`(process ${server.pid}) has dev.db open`);
    await undo({ paths: ['other'] });
    expect([sh(READ), sh('cat other')]).toEqual([NEW, 'old']);
  });
});

describe('the last copy', () => {
  const FILES = {
    '.gitignore': 'node_modules\n*.db\n',
    'app/a': 'a',
    'app/dev.db': Buffer.alloc(5 << 20, 1),
    'app/node_modules/x': 'x',
  };

  test.each([
    'git mv app server',
    'mv app server; touch app',
    'mv app/node_modules deps; mv app/dev.db app/a',
    'rm app/a; mv app/node_modules app/a',
  ])('comes back after: %s', async (script) => {
    const { sh, undo } = await project(FILES, REPOSITORY);
    const before = sh(CENSUS);
    sh(script);
    const moved = sh(CENSUS);
    const { saved, failures } = await undo({ git: true });
    expect([failures, sh(CENSUS)]).toEqual([[], before]);
    await undo({ to: saved, git: true });
    expect(sh(CENSUS)).toBe(moved);
  });

  test('is kept when a run has moved it out of what is not covered', async () => {
    const { sh, undo, store } = await project({ ...FILES, 'app/node_modules/y': 'y' });
    sh('mkdir new; mv app/node_modules/x new; mv app/node_modules/y app/a');
    expect((await review(store, {})).kept.map(({ path }) => path).sort()).toEqual(['new', 'new/x']);
    expect((await undo()).setAside).toEqual(['app/a.kept']);
    expect(sh('cat new/x app/a.kept app/a')).toBe('xya');
  });
});

describe('what no run could write', () => {
  test('is left alone, unless it is named', async () => {
    const writable = [
      ['', true],
      ['.env', false],
      ['docs', false],
      ['docs/out', true],
    ];
    const { sh, undo, store } = await project(
      { '.env': 'old', 'docs/a': 'old', 'docs/out/b': 'old' },
      '',
      {},
      { writable },
    );
    // A file's birth is told by a coarser clock than the run's end.
    sh('sleep 0.02; printf new | tee .env docs/a docs/new docs/out/b .env.local');
    const hidden = ['.env', '.env.local'];
    expect((await review(store, { hidden })).unwritable).toEqual(['.env', '.env.local', 'docs/a', 'docs/new']);
    await undo({ hidden });
    expect(sh('cat .env .env.local docs/a docs/new docs/out/b')).toBe('newnewnewnewold');
    await undo({ hidden, paths: ['.env'] });
    expect(sh('cat .env')).toBe('old');
  });

  test.runIf(process.getuid() === 0)("includes another user's directory", async () => {
    const { root, sh, undo } = await project({ 'theirs/a': 'old' }, 'chown -R 4321 theirs');
    sh('printf new | tee theirs/a theirs/b');
    chownSync(join(root, 'theirs/b'), 4321, 0);
    await undo();
    expect(sh('cat theirs/*')).toBe('newnew');
  });
});

describe.runIf(process.getuid() === 0)("another user's directory that a run renamed", () => {
  const FILES = { 'app/theirs/sub/a': 'old', 'app/mine': 'old' };
  const OWNERS = 'find app -printf "%p %U %i\\n" | sort';

  test('is moved back, and again when the undo is taken back', async () => {
    const { sh, store, undo } = await project(FILES, 'chown -R 4321 app/theirs');
    const before = sh(OWNERS);
    const after = sh(`mv app/theirs app/other; ${OWNERS}`);
    expect((await review(store, {})).moves).toEqual([{ from: 'app/other', to: 'app/theirs' }]);
    const { saved, failures } = await undo();
    expect([failures, sh(OWNERS)]).toEqual([[], before]);
    await undo({ to: saved });
    expect(sh(OWNERS)).toBe(after);
  });

  test('is restored if what it holds has changed too', async () => {
    const { sh, undo } = await project(FILES, 'chown 4321 app/theirs');
    sh('mv app/theirs app/other; printf new > app/other/sub/a');
    await undo();
    expect(sh('cat app/theirs/sub/a')).toBe('old');
  });
});

describe('a repository', () => {
  const SUBMODULE = `(cd lib; ${REPOSITORY}); mv lib ~/lib; ${REPOSITORY}
    git -c protocol.file.allow=always submodule -q add ~/lib deps/sub; ${COMMIT} sub`;

  test.each([
    ['a submodule', 'rm -rf deps .git/modules'],
    ['.git', 'rm -rf .git'],
    ['nothing, and makes a new one', `mkdir new; cd new; touch a; ${REPOSITORY}`],
  ])('is whole, and can be finished from any step, after a run removes %s', async (_what, script) => {
    const { sh, undo } = await project({ a: 'a', 'lib/b': 'b' }, SUBMODULE);
    const before = sh(CENSUS);
    sh(script);
    while ((await undo({}, after(25))).isInterrupted && sh(CENSUS) !== before);
    expect(sh(CENSUS)).toBe(before);
  });

  test('goes back whole when its format has changed', async () => {
    const { sh, undo } = await project({ a: 'a' }, REPOSITORY);
    sh(`rm -rf .git; git init -q --object-format=sha256; git add .; ${COMMIT} other`);
    await undo();
    expect(sh('git fsck; git log --format=%s')).toBe('first\n');
  });

  test('names the refs that an undo would change', async () => {
    const { sh, store } = await project({ a: 'a' }, `${REPOSITORY}; git branch -M main; git tag old`);
    const first = sh('git rev-parse HEAD').trim();
    sh('git switch -qc new; git tag -d old');
    expect((await review(store, {})).refs).toEqual([]);
    expect((await review(store, { git: true })).refs).toEqual([
      { directory: '.git', name: 'HEAD', from: 'ref: refs/heads/new', to: 'ref: refs/heads/main' },
      { directory: '.git', name: 'refs/heads/new', from: first, to: undefined },
      { directory: '.git', name: 'refs/tags/old', from: undefined, to: first },
    ]);
  });

  test('has changed refs after a commit, and not after they are packed', async () => {
    const { sh, store } = await project({ a: 'a' }, REPOSITORY);
    sh('git gc -q');
    expect(await review(store, {})).toMatchObject({ refsChanged: false, changes: [] });
    sh(`${COMMIT} second --allow-empty`);
    expect((await review(store, {})).refsChanged).toBe(true);
  });

  test('has changed refs when a reftable has', async () => {
    const fixture = join(import.meta.dirname, '../../fixtures/reftable/sha1-stack');
    const tables = readFileSync(join(fixture, 'reftable/tables.list'), 'utf8');
    const { sh, store, root } = await project({}, `cp -r ${fixture} .git; sed -i '2,$d' .git/reftable/tables.list`);
    sh('touch .git/index');
    expect((await review(store, {})).refsChanged).toBe(false);
    writeFileSync(join(root, '.git/reftable/tables.list'), tables);
    expect((await review(store, {})).refsChanged).toBe(true);
  });
});

describe('a worktree outside the workspace', () => {
  const ADD = 'git worktree add -q -b topic/b ~/other';
  const RUN = `touch new; git add new; ${COMMIT} second`;
  const WORK = `(cd ~/other; echo 1 >b; git add b; ${COMMIT} mine; echo 2 >c; git add c)`;
  const STATE = 'cd ~/other; git fsck --no-dangling; git status -sb; git log --format=%s; git show :c; git reflog';

  test.each([
    ['is older than the snapshot', ADD, WORK, true],
    ['had its branch packed', `${ADD}; git gc -q`, WORK, true],
    ['is new', 'true', `git worktree add -q -b topic/b ~/other HEAD~; ${WORK}`, true],
    ['is new, at an undo of files alone', 'true', `${ADD}; ${WORK}`, false],
    [
      'is in the middle of a rebase',
      ADD,
      `${WORK}; cd ~/other; ${COMMIT} more; ! git rebase -qx false HEAD~ 2>&1`,
      true,
    ],
  ])('keeps its commits and its index if it %s', async (_what, setup, script, git) => {
    const { sh, undo, store } = await project({ a: 'a' }, `${REPOSITORY}; ${setup}`);
    sh(`${RUN}; ${script}`);
    const state = () => sh(`git rev-parse topic/b; ${STATE}`);
    const before = state();
    const { saved, failures } = await undo({ git });
    expect([failures, state()]).toEqual([[], before]);
    expect(sh('ls; git log --format=%s')).toBe(git ? 'a\nfirst\n' : 'a\nsecond\nfirst\n');
    expect(await review(store, { git })).toMatchObject({ changes: [], kept: [], historyFiles: 0, refsChanged: !git });
    await undo({ to: saved, git });
    expect([sh('git log --format=%s'), state()]).toEqual(['second\nfirst\n', before]);
  });

  test('is not taken for the work of a run', async () => {
    const { run, store } = await project({ a: 'a' }, `${REPOSITORY}; ${ADD}`);
    await run('b1', WORK);
    expect(store.find('b1').outcome).toEqual({ changed: 0, refsChanged: false });
  });

  test('can be counted by a run during which it was added', async () => {
    const { run, store } = await project({ a: 'a' }, REPOSITORY);
    await run('b1', `${ADD}; ${WORK}`);
    expect(store.find('b1').outcome).toMatchObject({ refsChanged: false });
  });

  test.each([
    ['has been packed since', `${ADD}; ${WORK}; git gc -q`, 'cannot go back without the branch topic/b'],
    ["is the snapshot's", 'git switch -qc away; git worktree add -q ~/other main', 'now checked out in'],
  ])('stops an undo of the refs if its branch %s', async (_what, script, cause) => {
    const { sh, undo } = await project({ a: 'a' }, `${REPOSITORY}; git branch -M main`);
    const before = sh(`${RUN}; ${script}; ${CENSUS}`);
    await expect(undo({ git: true })).rejects.toThrow(cause);
    expect(sh(CENSUS)).toBe(before);
  });

  test('is not one inside it, which goes back with its files', async () => {
    const { sh, undo } = await project({ a: 'a' }, `${REPOSITORY}; git worktree add -q inner`);
    const before = sh(CENSUS);
    sh(`cd inner; ${RUN}`);
    await undo({ git: true });
    expect(sh(CENSUS)).toBe(before);
  });
});

describe('the baseline', () => {
  test('is the last run that changed something, however many did not', async () => {
    const { sh, run, undo, store } = await project({ 'd/a': 'a', 'd/b': 'b' });
    await run('b1', 'rm -r d');
    for (let count = 0; count < 31; count++) await run(`c${count}`, 'true');
    expect((await review(store, {})).snapshot).toMatchObject({ id: 'b1', changed: 2 });
    await undo();
    expect(sh('cat d/*')).toBe('ab');
  });

  test('is found by comparing, for a run that was never counted', async () => {
    const { sh, run, store } = await project({ a: 'a' });
    sh('rm a');
    await run('b1', 'true');
    const counts = [];
    for await (const { id, outcome } of withOutcomes(store)) counts.push(`${id} ${outcome.changed}`);
    expect([counts, (await review(store, {})).snapshot.id]).toEqual([['b1 0', 'a1 1'], 'a1']);
  });

  test('names the earlier runs whose changes were not undone', async () => {
    const { run, undo, store } = await project({});
    await run('b1', 'touch one');
    await run('b2', 'touch two');
    await undo();
    await run('b3', 'touch three');
    await run('b4', 'touch four');
    expect((await review(store, {})).earlier.map(({ id }) => id)).toEqual(['b3', 'b1']);
  });
});
