import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findHidden } from '../../../src/workspace/mounts/hidden.ts';
import { findPrivate } from '../../../src/workspace/mounts/private.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

const PATTERNS = ['.env', '.env.*.local', 'api/.env'];
const git = (cwd: string, ...args: string[]) => execFileSync('git', args, { cwd, env: { PATH: process.env.PATH } });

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
  const { hidden, exposed } = findHidden(root, PATTERNS, {});
  expect(hidden).toEqual(['.env', '.env.a.local']);
  expect(exposed.map(({ name, why }) => `${name} ${why}`)).toEqual(['.env.b.local tracked', 'api/.env tracked']);
  expect(findHidden(join(root, 'api'), ['.env'], {}).hidden).toEqual([]);
});

test('a tracked file is shown when the index is split', () => {
  const root = scratch({ '.env': 'x', 'api/.env': 'x' });
  git(root, 'init', '-q');
  git(root, 'add', '.env');
  git(root, 'update-index', '--split-index');
  expect(findHidden(root, PATTERNS, {})).toMatchObject({ hidden: ['api/.env'], exposed: [{ name: '.env' }] });
});

test('a name can stop counting as tracked, and never start', () => {
  const root = scratch({ '.env': 'x', 'api/.env': 'x' });
  git(root, 'init', '-q');
  git(root, 'add', 'api');
  const first = findHidden(root, PATTERNS, {});
  git(root, 'rm', '-q', '--cached', 'api/.env');
  const second = findHidden(root, PATTERNS, first.tracked);
  git(root, 'add', '.');
  expect(findHidden(root, PATTERNS, second.tracked).hidden).toEqual(['.env', 'api/.env']);
});

test('a damaged index tracks nothing', () => {
  expect(findHidden(scratch({ '.env': 'x', '.git/index': 'DIRC.env' }), PATTERNS, {}).hidden).toEqual(['.env']);
});

test('masks no link, and nothing under one', () => {
  const root = scratch({ 'out/.env': 'x', 'ws/api': '-> ../out', 'ws/.env': '-> real', 'ws/real': 'x' });
  expect(findHidden(join(root, 'ws'), PATTERNS, {})).toMatchObject({
    hidden: [],
    exposed: [{ name: '.env', why: 'link' }],
  });
  expect(findHidden(join(root, 'ws'), ['.env', 'real'], {})).toMatchObject({ hidden: ['real'], exposed: [] });
});

test('private directories follow no link, and the defaults follow the project', () => {
  const root = scratch({ 'package.json': '{}', web: '-> /' });
  expect(findPrivate(root, ['node_modules', '.venv', 'target'], true)).toEqual(['node_modules']);
  expect(findPrivate(root, ['target/debug', 'target'], false)).toEqual(['target']);
  expect(complaint(() => findPrivate(root, ['web/node_modules'], false))).toContain('is a link or a file');
});
