import { expect, test } from 'vitest';
import { WORKSPACE_DEFAULTS } from '../../../src/config/workspace.ts';
import { Patterns } from '../../../src/policy/patterns.ts';

test.each([
  ['**/.env*', ['.env', 'a/b/.envrc', 'A/.ENV'], ['a.env', '.env/a']],
  ['keys/**', ['keys/a', 'keys/a/b'], ['keys', 'a/keys/b']],
  ['a/**/*.pem', ['a/x.pem', 'a/b/c/x.pem', 'a/line\nbreak/x.pem'], ['x.pem', 'ab/x.pem', 'a/xpem']],
  ['*.key', ['a.key', '.key'], ['a/b.key']],
  ['[a](b)+?', ['[a](b)+?'], ['ab']],
])('%s fits %j and not %j', (pattern, fitting, others) => {
  const patterns = new Patterns([pattern]);
  expect([...fitting, ...others].filter((path) => patterns.verdict(path))).toEqual(fitting);
});

test('the last entry that fits decides', () => {
  const patterns = new Patterns(['*.key', '!test*.key', 'test-real.key']);
  expect(['a.key', 'test.key', 'test-real.key', 'a'].map((path) => patterns.verdict(path))).toEqual([
    true,
    false,
    true,
    undefined,
  ]);
});

test('the default hides secrets and their backups, and no example', () => {
  const secrets = ['.env', 'apps/web/.env.production', '.env~', '.env.~2~', '#.env#', '.env.swp', '.id_rsa.swo'];
  const more = ['.env___jb_tmp___', 'config/master.key.bak', 'infra/prod.tfstate'];
  const plain = ['.env.example', '.env.local.sample', '.env.example.bak', '.envrc', 'env', 'id_rsa.pub', 'notes~'];
  const hide = new Patterns(WORKSPACE_DEFAULTS.hide);
  expect([...secrets, ...more, ...plain].filter((path) => hide.coversFile(path))).toEqual([...secrets, ...more]);
});

test.each([
  [['keys'], ['keys/a', 'KEYS/a/b', 'keys/.env.example', 'keys/lib/a'], ['keysake/a', 'a/keys/b']],
  [
    ['**/keys', '!**/*.pub', '!keys/open'],
    ['a/keys/b', 'keys/open/.env'],
    ['keys/a.pub', 'keys/open/a'],
  ],
  [
    [],
    ['.env/production', 'a/.env.d/b/c', '.env/lib/.netrc'],
    ['.env/bin/python', '.env/pyvenv.cfg', '.env.3/lib/a.py'],
  ],
  [['.env/**'], ['.env/bin/python'], []],
])('with %j added, the directories that are listed hide %j and not %j', (added, hidden, shown) => {
  const hide = new Patterns([...WORKSPACE_DEFAULTS.hide, ...added]);
  expect([...hidden, ...shown].filter((path) => hide.coversFile(path))).toEqual(hidden);
});

test.each([
  ['web/.vscode/tasks.json', 'web/.vscode'],
  ['.claude/skills/a/.mcp.json', '.claude'],
  ['.claude/worktrees/a/src/b.ts', undefined],
  ['.claude/worktrees/a/.claude/settings.json', '.claude/worktrees/a/.claude'],
  ['src/vscode.ts', undefined],
])('by default %s is held as part of %s', (path, holder) => {
  expect(new Patterns(WORKSPACE_DEFAULTS.hold).holderOf(path)).toBe(holder);
});
