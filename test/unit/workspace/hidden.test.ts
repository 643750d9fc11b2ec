import { execFileSync } from 'node:child_process';
import { linkSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { GuardedPaths } from '../../../src/workspace/inventory.ts';
import { Listing } from '../../../src/workspace/listing.ts';
import { findHidden } from '../../../src/workspace/mounts/hidden.ts';
import { findPrivate } from '../../../src/workspace/mounts/private.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

const PATTERNS = ['.env', '.env.*.local', 'api/.env', 'keys'];
const git = (cwd: string, ...args: string[]) => execFileSync('git', args, { cwd, env: { PATH: process.env.PATH } });

function look(workspace: string, before = { version: 1, tracked: {} }, more = {}) {
  const paths = new GuardedPaths({ workspace, hide: PATTERNS, hold: [], private: [] });
  const { secrets } = paths.sort(new Listing(workspace, paths).scan().found);
  const inputs = { workspace, patterns: PATTERNS, secrets, isInHistory: () => false, isBusy: false, ...more };
  const { hiding, exposed } = findHidden(inputs, before);
  return { hiding, exposed, hidden: hiding.hidden.map(({ name }) => name) };
}

test.each([
  ['sha1', '2'],
  ['sha1', '4'],
  ['sha256', '2'],
  ['sha256', '4'],
])('hides only untracked files, with %s and index version %s', (hash, version) => {
  const files = ['.a', `.b${'b'.repeat(200)}`, '.env', '.env.a.local', '.env.b.local', '.envrc', 'api/.env'];
  const root = scratch(Object.fromEntries(files.map((name) => [name, 'x'])));
  git(root, 'init', '-q', `--object-format=${hash}`);
  git(root, 'add', '-N', '.a');
  git(root, 'add', '.bb*', '.env.b.local', 'api');
  git(root, 'update-index', '--index-version', version);
  const { hidden, exposed } = look(root);
  expect(hidden).toEqual(['.env', '.env.a.local']);
  expect(exposed.map(({ name, why }) => `${name} ${why}`)).toEqual(['.env.b.local tracked', 'api/.env tracked']);
  expect(look(join(root, 'api')).hidden).toEqual([]);
});

test.each([
  [['keys'], { '.env': 'x' }, [{ name: '.env', why: 'unlisted' }]],
  [['keys', '!.env'], { '.env': 'x' }, []],
  [['keys'], { '.env/pyvenv.cfg': 'x' }, []],
  [['keys'], { other: 'x' }, []],
])('the list %j with the files %j is told of %j', (patterns, files, told) => {
  expect(look(scratch(files), undefined, { patterns, secrets: [] }).exposed).toEqual(told);
});

test('a tracked file is shown when the index is split', () => {
  const root = scratch({ '.env': 'x', 'api/.env': 'x' });
  git(root, 'init', '-q');
  git(root, 'add', '.env');
  git(root, 'update-index', '--split-index');
  expect(look(root)).toMatchObject({ hidden: ['api/.env'], exposed: [{ name: '.env' }] });
});

test('a name can stop counting as tracked, and never start', () => {
  const root = scratch({ '.env': 'x', 'api/.env': 'x' });
  git(root, 'init', '-q');
  git(root, 'add', 'api');
  const first = look(root);
  git(root, 'rm', '-q', '--cached', 'api/.env');
  const second = look(root, first.hiding);
  git(root, 'add', '.');
  expect(look(root, second.hiding).hidden).toEqual(['.env', 'api/.env']);
});

test('a damaged index tracks nothing', () => {
  expect(look(scratch({ '.env': 'x', '.git/index': 'DIRC.env' })).hidden).toEqual(['.env']);
});

test('a name that git gains is shown once its content is in the history', () => {
  const root = scratch({ '.env': 'x' });
  git(root, 'init', '-q');
  const { hiding } = look(root);
  git(root, 'add', '.env');
  expect(look(root, hiding).hidden).toEqual(['.env']);
  expect(look(root, hiding, { isInHistory: () => true }).hidden).toEqual([]);
});

test("hides what a link leads to, a file's other names and its backups, and nothing outside", () => {
  const root = scratch({
    'out/.env': 'x',
    'ws/api': '-> ../out',
    'ws/.env': '-> real',
    'ws/real': 'x',
    'ws/.env~': 'x',
  });
  linkSync(join(root, 'ws/real'), join(root, 'ws/twin'));
  expect(look(join(root, 'ws')).hidden).toEqual(['.env~', 'real', 'twin']);
});

test('a file stays hidden when its link goes, or a directory above it moves to where no pattern fits', () => {
  const root = scratch({ '.env': '-> real', real: 'x', 'api/.env': 'x', 'node_modules/': '' });
  linkSync(join(root, 'api/.env'), join(root, 'twin'));
  const { hiding } = look(root);
  rmSync(join(root, '.env'));
  renameSync(join(root, 'api'), join(root, 'node_modules/api'));
  expect(look(root, hiding).hidden).toEqual(['node_modules/api/.env', 'real', 'twin']);
});

test('hides what is in a listed directory, and names one to which only a link is listed', () => {
  const root = scratch({ 'keys/a': 'x', 'keys/deep/b': 'x', '.env/pyvenv.cfg': 'x', '.env/lib/a.py': 'x' });
  expect(look(root)).toMatchObject({ hidden: ['keys/a', 'keys/deep/b'], exposed: [] });
  const linked = scratch({ keys: '-> vault', 'vault/a': 'x', '.env': '-> .venv', '.venv/': '' });
  expect(look(linked).exposed).toEqual([{ name: 'vault', why: 'directory' }]);
});

test('private directories follow no link, and the defaults follow the project', () => {
  const root = scratch({ 'package.json': '{}', web: '-> /' });
  expect(findPrivate(root, ['node_modules', '.venv', 'target'], true)).toEqual(['node_modules']);
  expect(findPrivate(root, ['target/debug', 'target'], false)).toEqual(['target']);
  expect(complaint(() => findPrivate(root, ['web/node_modules'], false))).toContain('is a link or a file');
});
