import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { agentPaths } from '../../../src/config/shipped-agents.ts';
import { mountPointsFor } from '../../../src/workspace/snapshots/limit.ts';
import { describeWritten, review } from '../../../src/workspace/snapshots/review.ts';
import { COMMIT, project } from '../support/project.ts';

const MIB = 1 << 20;
const large = (mib: number, fill = 1) => Buffer.alloc(mib * MIB, fill);

test('ignored files and directories are listed as deleted, and restored', async () => {
  const files = { '.gitignore': 'data/\n*.db\n', 'data/deep/x': 'x', 'dev.db': large(5) };
  const { sh, changes, undo } = await project(files, `git init -q; git add .; ${COMMIT} first`);
  const before = sh('sha256sum data/deep/x dev.db');
  sh('git clean -qfdx');
  expect(await changes()).toEqual(['deleted data', 'deleted data/deep', 'deleted data/deep/x', 'deleted dev.db']);
  await undo();
  expect(sh('sha256sum data/deep/x dev.db')).toBe(before);
});

describe('directories that a build makes again', () => {
  const REBUILT = {
    '.gitignore': 'node_modules\nenv\ntarget\n',
    'node_modules/x': '',
    'env/pyvenv.cfg': '',
    'target/CACHEDIR.TAG': '',
    '.cache/CACHEDIR.TAG': '',
    '.cache/.gitignore': '*\n',
    'src/CACHEDIR.TAG': '',
  };

  test('are left out if git ignores them, and are said to be gone', async () => {
    const { sh, store, gaps } = await project(REBUILT);
    expect(gaps).toEqual(['.cache (rebuilt)', 'env (rebuilt)', 'node_modules (rebuilt)', 'target (rebuilt)']);
    sh('rm -r node_modules');
    expect((await review(store, {})).uncovered.filter(({ gone }) => gone)).toMatchObject([{ path: 'node_modules' }]);
  });

  test.each([
    ['cat node_modules/a/lib/x.js', []],
    ['echo evil >node_modules/a/lib/x.js; touch -d 2001-01-01 node_modules/a/lib/x.js', ['node_modules (in a)']],
    ['rm node_modules/b/x.js; mkdir node_modules/c', ['node_modules (in b, c)']],
    ['rm -r node_modules/b', ['node_modules']],
    ['mkdir -p src/node_modules/d', ['src/node_modules']],
    ['echo more >src/x', []],
  ])('are searched for what an undo would leave, after: %s', async (line, written) => {
    const files = { ...REBUILT, 'node_modules/a/lib/x.js': '', 'node_modules/b/x.js': '' };
    const { run, store } = await project(files, 'ln -s ../src node_modules/link; sleep 0.02');
    await run('b2', line);
    expect(describeWritten(await review(store, { searchesRebuilt: true }))).toEqual(written);
  });

  test.each([
    'true',
    'git update-index --index-version 4',
    'git config feature.manyFiles true; git update-index --index-version 4 --untracked-cache',
    'git update-index --split-index',
    'echo damaged > .git/index',
  ])('are covered if they hold a tracked file, after: %s', async (form) => {
    const { sh, undo } = await project(
      REBUILT,
      `git init -q; git add -f node_modules/x; ${form}; echo work > node_modules/x`,
    );
    sh('echo lost > node_modules/x');
    await undo();
    expect(sh('cat node_modules/x')).toBe('work\n');
  });

  test("are never an agent's directory, nor one right in it", async () => {
    const tags = agentPaths('directories').flatMap((name) => [`${name}/CACHEDIR.TAG`, `a/${name}/b/CACHEDIR.TAG`]);
    const files = Object.fromEntries([...tags, 'other/CACHEDIR.TAG'].map((path) => [path, '']));
    expect((await project({ ...files, '.gitignore': '*\n' })).gaps).toEqual(['other (rebuilt)']);
  });

  test('are covered if a submodule tracks a file in them', async () => {
    const setup = 'cd sub; git init -q --separate-git-dir ../store; git add -f node_modules';
    expect((await project({ '.gitignore': 'node_modules', 'sub/node_modules/x': '' }, setup)).gaps).toEqual([]);
  });

  test.each([
    ['tags it', 'touch data/CACHEDIR.TAG'],
    ['makes it look like an environment', 'touch data/pyvenv.cfg'],
    ['renames it', 'mv data node_modules'],
    ['copies and tags it', 'cp -r data new; rm -r data; mv new data; touch data/CACHEDIR.TAG'],
    ['untracks, ignores and tags it', 'git rm -qr --cached src; echo src >> .gitignore; touch src/CACHEDIR.TAG'],
    ['untracks and ignores what is listed as scratch', 'git rm -qr --cached out; echo out >> .gitignore'],
  ])('what was covered stays so when a run %s', async (_how, script) => {
    const files = { '.gitignore': 'data\nnode_modules\n', 'data/x': 'x', 'src/a': 'a', 'out/a': 'a' };
    const { sh, run } = await project(files, 'git init -q; git add .', { scratch: ['out'] });
    sh(script);
    expect([await run('b1', 'true'), await run('b2', 'true')]).toEqual([[], []]);
  });

  test('a run cannot exempt a directory by filling it first', async () => {
    const { sh, run } = await project({ '.gitignore': 'data', 'data/sub/x': 'x' }, '', { limit: MIB });
    sh('truncate -s 2M data/sub/filler; touch data/sub/CACHEDIR.TAG');
    expect([await run('b1', 'true'), await run('b2', 'true')]).toEqual([['data (too large)'], ['data (too large)']]);
  });
});

test('workspace.scratch exempts what is ignored and untracked, even if it was covered', async () => {
  const files = { '.gitignore': 'data\nmixed\n*.log\n', 'data/x': '', 'mixed/x': '', 'src/x': '', 'a.log': '' };
  const { run } = await project(files, 'git init -q; git add -f mixed');
  const scratch = ['data', 'mixed', 'src', 'a.log'];
  expect(await run('b1', 'true', { scratch })).toEqual(['a.log (scratch)', 'data (scratch)']);
});

test('a .gitignore that is no list of patterns only makes more covered', async () => {
  const files = {
    '.gitignore': `${'x'.repeat(70_000)}\n[z-a]\n\\\n(\n[\nnode_modules`,
    'node_modules/x': '',
    'src/a': '',
  };
  expect((await project(files)).gaps).toEqual(['node_modules (rebuilt)']);
});

test('a rewritten .gitignore hides nothing from a comparison', async () => {
  const { sh, changes } = await project({ '.gitignore': '.env\n', '.env': 'KEY' });
  sh('echo node_modules > .gitignore; mkdir node_modules; echo "*" > node_modules/.gitignore; rm .env');
  expect(await changes()).toEqual([
    'deleted .env',
    'modified .gitignore',
    'added node_modules',
    'added node_modules/.gitignore',
  ]);
});

describe('the limit', () => {
  test('leaves out the largest ignored data, whole and uncopied, and nothing that git does not ignore', async () => {
    const { gaps, state } = await project(
      {
        '.gitignore': 'data*\n*.db\n',
        'data-small/a': large(1, 1),
        'data-large/a': large(2, 2),
        'data-large/deep/b': large(2, 3),
        'dev.db': large(3, 4),
        'dev.db-wal': 'log',
        'video.mp4': large(5, 5),
      },
      '',
      { limit: 3.5 * MIB },
    );
    expect(gaps).toEqual(['data-large (too large)', 'dev.db (too large)', 'dev.db-wal (too large)']);
    const sizes = readdirSync(join(state, 'objects')).map((name) => statSync(join(state, 'objects', name)).size / MIB);
    expect(sizes.filter((size) => size >= 1).sort()).toEqual([1, 5]);
  });

  test('does not keep covered data that has grown past it from being restored', async () => {
    const { sh, undo } = await project({ '.gitignore': 'data', 'data/a': 'old' }, '', { limit: MIB });
    sh('mkdir data/more; truncate -s 2M data/a data/more/b');
    await undo();
    expect(sh('find data -type f; cat data/a')).toBe('data/a\nold');
  });

  test('makes a directory read-only when too many of its files would be', async () => {
    const images = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`art/raw/${at}.jpg`, `${at}`]));
    const { gaps } = await project({ '.gitignore': '*.jpg', 'art/notes': '', ...images }, '', { limit: MIB });
    expect(gaps).toEqual(['art/raw (too large)']);
  });

  test('gives paths that can be mounted, or refuses', () => {
    const many = (path: (at: number) => string) => Array.from({ length: 60 }, (_, at) => path(at));
    expect(mountPointsFor(['a/caf\udce9', 'b/c', 'b/c/d'])).toEqual(['a', 'b/c']);
    expect(mountPointsFor([...many((at) => `a/b/${at}/big`), 'a/c'])).toEqual(['a/b', 'a/c']);
    expect(() => mountPointsFor(many((at) => `${at}.bin`))).toThrow('neither copied nor made read-only');
  });
});
