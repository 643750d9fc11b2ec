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
    sh('printf new | tee .env docs/a docs/new docs/out/b .env.local');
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

  test('keeps a worktree that was added outside the workspace', async () => {
    const { sh, undo } = await project({ a: 'a' }, REPOSITORY);
    sh('git worktree add -q ~/other');
    await undo();
    expect(sh('git -C ~/other log --format=%s')).toBe('first\n');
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
