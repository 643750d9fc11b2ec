import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findTerminfo } from '../../../src/integrations/terminal/terminfo.ts';
import { zoneName } from '../../../src/integrations/terminal/time-zone.ts';
import { inheritedVariables } from '../../../src/policy/environment.ts';
import { programChoices, standInsFor } from '../../../src/policy/programs.ts';
import { isTerminalName } from '../../../src/policy/terminfo.ts';
import { parseLimits } from '../../../src/system/inheritance.ts';
import { scratch } from '../support/files.ts';

const ENTRY = Buffer.concat([Buffer.from([0x1a, 1, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0]), Buffer.from('novel\0')]);

function find(files: Record<string, string | Buffer>, env = (_root: string) => ({})) {
  const root = scratch(files);
  return findTerminfo('novel', { env: env(root), home: root, hostile: () => [join(root, 'theirs')] });
}

test("a terminal's description is found wherever ncurses looks", () => {
  expect(find({ '.terminfo/n/novel': ENTRY })).toEqual(ENTRY);
  expect(find({ 'app/6e/novel': ENTRY }, (root) => ({ TERMINFO: `${root}/app` }))).toEqual(ENTRY);
  expect(find({ 'b/n/novel': ENTRY }, (root) => ({ TERMINFO_DIRS: `${root}/a::${root}/b` }))).toEqual(ENTRY);
  expect(find({}, () => ({ TERMINFO: `b64:${ENTRY.toString('base64')}` }))).toEqual(ENTRY);
});

test.each([
  ['is another kind of file', { '.terminfo/n/novel': 'a made-up password, long enough' }],
  ['is cut short', { '.terminfo/n/novel': ENTRY.subarray(0, 14) }],
  ['is too large', { '.terminfo/n/novel': Buffer.concat([ENTRY, Buffer.alloc(40_000)]) }],
  ['a sandbox can write', { '.terminfo': '-> theirs', 'theirs/n/novel': ENTRY }],
  ['a sandbox can redirect', { '.terminfo': '-> theirs/link', 'theirs/link': '-> ../safe', 'safe/n/novel': ENTRY }],
])('one that %s is not read', (_why, files) => {
  expect(find(files)).toBeUndefined();
});

test('a name cannot be a path', () => {
  expect(['xterm-ghostty', '../x', 'a/b', '.'].map(isTerminalName)).toEqual([true, false, false, false]);
});

test.each([
  ['/opt/homebrew/bin/nano -w', ['nano -w']],
  ['nvim', ['nvim', 'vim', 'vi']],
  ['hx --config /home/ann/hx.toml', ['hx']],
  ['mine --token=made-up', ['mine']],
  ['sed -i s/a/b/', ['sed -i s/a/b/']],
  ['code', []],
  ['unheard-of --wait', []],
  ['"/Applications/My Editor/edit" -w', []],
  ['vi\nPATH=x', []],
])('%j is tried inside as %j', (command, lines) => {
  expect(standInsFor(command)).toEqual(lines);
});

test('there is always an editor to fall back on, and an empty pager stays off', () => {
  expect(programChoices({ PAGER: '', VISUAL: '' })).toEqual(['PAGER=cat', 'EDITOR=editor', 'EDITOR=nano', 'EDITOR=vi']);
});

test("no inherited variable names a host's file, or a locale that only macOS has", () => {
  expect(inheritedVariables({ LESS: '-R -k/home/ann/keys', TZ: ':/etc/mine', LC_CTYPE: 'UTF-8' })).toEqual({
    LANG: 'C.UTF-8',
    LC_CTYPE: 'C.UTF-8',
  });
});

test("a zone's file is given by its name", () => {
  const root = scratch({ 'zoneinfo/Asia/Tokyo': '', localtime: '-> zoneinfo/Asia/Tokyo', copy: '' });
  expect([`:${root}/localtime`, `${root}/copy`, 'EST5EDT'].map(zoneName)).toEqual(['Asia/Tokyo', undefined, 'EST5EDT']);
});

test('the limits that count for a whole user are left out', () => {
  const table = 'Max stack size   8388608   unlimited   bytes\nMax processes   100   100   processes\n';
  expect(parseLimits(table)).toEqual([[3, 8388608, -1]]);
});
