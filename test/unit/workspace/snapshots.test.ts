import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { compare } from '../../../src/workspace/snapshots/compare.ts';
import { findQuiet } from '../../../src/workspace/snapshots/quiet.ts';
import { restore } from '../../../src/workspace/snapshots/restore.ts';
import { review, takeBack } from '../../../src/workspace/snapshots/review.ts';
import { scan } from '../../../src/workspace/snapshots/scan.ts';
import { scratch } from '../support/files.ts';
import { COMMIT, project, SCOPE } from '../support/project.ts';

test('lists risky changes first, with patches', async () => {
  const { sh, store } = await project({ a: 'one\n', b: '' });
  sh('echo two > a; chmod 755 b; mkdir z; echo run > z/.envrc');
  const { changes } = await review(store, { patch: true });
  expect(changes.map(({ path, risks }) => [path, risks.length])).toEqual([
    ['z/.envrc', 1],
    ['a', 0],
    ['b', 0],
    ['z', 0],
  ]);
  expect(changes[1].patch).toBe('--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+two\n');
  expect(changes[2].patch).toBe('file 644 -> file 755\n');
});

test('an undo can be undone, and a second one does not do that', async () => {
  const { sh, changes, undo } = await project({ a: 'old', 'd/f': 'f', p: 'p' });
  sh('printf new > a; rm -r d p; printf file > d; mkfifo p');
  const { saved, failures } = await undo();
  expect([failures, sh('cat a d/f p'), await changes()]).toEqual([[], 'oldfp', []]);
  await undo({ to: saved });
  expect(sh('cat a d')).toBe('newfile');
});

test('taking an undo back does not point to the run that was undone', async () => {
  const { sh, store, undo } = await project({ a: 'old' });
  sh('printf new > a');
  expect((await review(store, { to: (await undo()).saved })).earlier).toEqual([]);
});

test('takes back only the given paths, with the directories that they need', async () => {
  const { sh, undo } = await project({ 'd/e/a': 'a', 'd/b': 'b' });
  sh('rm -r d');
  await undo({ paths: ['d/e/a'] });
  expect(sh('find . -type f')).toBe('./d/e/a\n');
  await expect(undo({ paths: ['typo'] })).rejects.toThrow('neither in the workspace');
});

test('puts back hooks always, history when asked, and no lock, in a nested repository too', async () => {
  const setup = `cd sub; git init -q; git add .; ${COMMIT} first; touch .git/index.lock`;
  const { sh, undo } = await project({ 'sub/a': 'a' }, setup);
  sh(`cd sub; rm .git/index.lock; ${COMMIT} second --allow-empty; touch .git/hooks/pre-push`);
  await undo();
  expect(sh('cd sub; test ! -e .git/hooks/pre-push; git log --format=%s')).toBe('second\nfirst\n');
  await undo({ git: true });
  expect(sh('cd sub; test ! -e .git/index.lock; git fsck; git log --format=%s')).toBe('first\n');
});

test('writes through no link, even one that appears at the last moment', async () => {
  const outside = scratch({ 'e/f': 'theirs' });
  const { root, sh, store, snapshot, undo } = await project({ 'd/e/f': 'mine', hard: 'mine' });
  sh('echo edit > d/e/f');
  const differences = compare(store.objects, store.objects.tree(snapshot.tree), await store.scan(SCOPE));
  sh(`rm -r d; ln -s ${outside} d; ln -f ${outside}/e/f hard`);
  const steps = differences.map((difference) => ({ ...difference, group: difference.path, setsAside: false }));
  expect((await restore(root, store.objects, { steps, moves: [] })).failures).toEqual([
    { path: 'd/e/f', reason: 'ESTALE' },
  ]);
  await undo();
  expect(sh(`cat d/e/f hard ${outside}/e/f`)).toBe('mineminetheirs');
});

test('notices an edit that keeps the size and the modification time', async () => {
  const { root, sh, store } = await project({ a: 'one' }, 'touch -d 2020-01-01 a');
  const now = Date.now() + 60_000;
  const known = await scan(root, store.objects, { scope: SCOPE, now });
  sh('sleep 0.02; printf two > a; touch -d 2020-01-01 a');
  expect(compare(store.objects, known, await scan(root, store.objects, { scope: SCOPE, known, now }))).toHaveLength(1);
});

test('refuses when the workspace changed after the preview', async () => {
  const { sh, store } = await project({ a: 'a' });
  sh('rm a');
  const reviewed = await review(store, {});
  sh('touch unseen');
  await expect(takeBack(store, {}, reviewed)).rejects.toThrow('changed after the preview');
});

test('leaves a file alone when its copy is damaged', async () => {
  const { root, state, sh, store, undo } = await project({ a: 'old' });
  writeFileSync(join(state, 'objects', store.objects.put(Buffer.from('old'))), 'bad');
  sh('printf new > a');
  expect((await undo()).failures).toEqual([{ path: 'a', reason: expect.stringContaining('damaged') }]);
  expect([readdirSync(root), sh('cat a')]).toEqual([['a'], 'new']);
});

test('an undo mends the copy of what it overwrites, even one that the sample misses', async () => {
  const files = Object.fromEntries(Array.from({ length: 250 }, (_, at) => [`f${1000 + at}`, '']));
  const { root, state, sh, store, undo } = await project({ ...files, z: 'old' });
  sh('printf new > z');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 10_000 });
  onTestFinished(() => void vi.useRealTimers());
  store.close(store.add(await store.scan(SCOPE), { id: 'b2', before: 'run', program: 'test' }));
  writeFileSync(join(state, 'objects', store.objects.put(Buffer.from('new'))), 'bad');

  await undo({ to: (await undo({ to: 'a1' })).saved });

  expect(readFileSync(join(root, 'z'), 'utf8')).toBe('new');
});

test('after a restart of the machine, a snapshot finds any copy that was cut short', async () => {
  const files = Object.fromEntries(Array.from({ length: 250 }, (_, at) => [`f${1000 + at}`, '']));
  const { root, state, store } = await project({ ...files, z: 'whole' });
  const tree = await scan(root, store.objects, { scope: SCOPE, now: Date.now() + 10_000 });
  const snapshot = store.add(tree, { id: 'a1', before: 'run', program: 'test' });
  writeFileSync(
    join(state, 'a1.json'),
    JSON.stringify({ ...snapshot, holder: undefined, taken: '2000-01-01T00:00:00.000Z' }),
  );
  const copy = join(state, 'objects', store.objects.put(Buffer.from('whole')));
  writeFileSync(copy, '');
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 10_000 });
  onTestFinished(() => void vi.useRealTimers());

  await store.scan(SCOPE);

  expect(readFileSync(copy, 'utf8')).toBe('whole');
});

test('a copy that was left half written is not taken for whole', async () => {
  const { state, store } = await project({});
  const hash = store.objects.put(Buffer.from('whole'));
  writeFileSync(join(state, 'objects', hash), 'wh');
  expect(store.objects.read(store.objects.put(Buffer.from('whole'))).toString()).toBe('whole');
});

test('prunes old snapshots, and the content that only they had', async () => {
  const { root, state, store, undo } = await project({ a: 'first', b: 'shared' });
  const first = join(state, 'objects', store.objects.put(Buffer.from('first')));
  for (let run = 1; run < 30; run++) {
    writeFileSync(join(root, 'a'), `run ${run}`);
    store.close(store.add(await store.scan(SCOPE), { id: `b${run}`, before: 'run', program: 'test' }));
  }
  expect([store.list().length, existsSync(first)]).toEqual([20, false]);
  rmSync(join(root, 'b'));
  await undo();
  expect(readFileSync(join(root, 'b'), 'utf8')).toBe('shared');
});

test.runIf(process.platform === 'linux')(
  'skips quiet folders of a large tree, and misses no change by it',
  async () => {
    const files = Object.fromEntries(Array.from({ length: 120 }, (_, at) => [`d${at}/sub/f`, `${at}`]));
    const { root, store, sh } = await project({ ...files, '.gitignore': 'none' });
    // As if the files had settled. The pause is longer than a tick of the file system's clock.
    const now = () => Date.now() + 10_000;
    const known = await scan(root, store.objects, { scope: SCOPE, now: now() });
    sh(`sleep 0.05; cp -p d1/sub/f was; printf x > d1/sub/f; touch -r was d1/sub/f; chmod 700 d2/sub/f; touch d3/sub/new
    mv d4 swap; mv d5 d4; mv swap d5; rm d7/sub/f; mkdir d8/sub/more`);

    const quiet = await findQuiet(root, known);
    const [quick, thorough] = [
      await scan(root, store.objects, { scope: SCOPE, known, now: now() }),
      await scan(root, store.objects, { scope: SCOPE, now: now() }),
    ];

    expect(['d0/sub', 'd1/sub', 'd2/sub'].map((path) => quiet.has(path))).toEqual([true, false, false]);
    expect(quick).toEqual({ ...thorough, began: quick.began });

    // An edit under a clock that is behind is older than what the snapshot knows.
    const ahead = (folder) => (folder.path === 'd9/sub' ? { ...folder, times: folder.times + 3_600_000 } : folder);
    const setBack = await findQuiet(root, { ...known, folders: known.folders.map(ahead) });
    expect([quiet.has('d9/sub'), setBack.has('d9/sub')]).toEqual([true, false]);

    sh('echo d6/sub > .gitignore');
    const { folders } = await scan(root, store.objects, { scope: SCOPE, known, now: now() });
    expect(folders.filter(({ weight }) => weight).map(({ path }) => path)).toEqual(['d6/sub']);
  },
);

test('a snapshot whose file is damaged through a sweep is whole once the file is restored', async () => {
  const { root, state, sh, store, undo } = await project({ a: 'one\n' });
  const file = join(state, 'a1.json');
  const backup = readFileSync(file);
  sh('echo two > a');
  writeFileSync(file, '');

  store.sweep();

  writeFileSync(file, backup);
  await undo();
  expect(readFileSync(join(root, 'a'), 'utf8')).toBe('one\n');
});
