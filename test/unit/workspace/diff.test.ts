import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { applyPatch } from 'diff';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { printPatch } from '../../../src/cli/output.ts';
import { changeLine } from '../../../src/cli/review.ts';
import { LeaError } from '../../../src/errors.ts';
import { type Change, describeChanges, joinRenames } from '../../../src/workspace/snapshots/changes.ts';
import { hunksOf } from '../../../src/workspace/snapshots/hunks.ts';
import { patchOf } from '../../../src/workspace/snapshots/patches.ts';
import { scratch } from '../support/files.ts';

type Content = string | Buffer;
type Files = Record<string, Content>;

const lines = (count: number, line = (at: number) => `line ${at} of the file`) =>
  Array.from({ length: count }, (_, at) => `${line(at)}\n`).join('');
const latin1 = (text: string) => Buffer.from(text, 'latin1');
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');
const hunksIn = (patch = '') => patch.slice(patch.indexOf('@@'));
const edited = (patch = '') => hunksIn(patch).match(/^[+-].*/gm) ?? [];
const renamesIn = (changes: Change[]) =>
  changes.flatMap(({ path, renamedFrom }) => (renamedFrom ? `${renamedFrom} -> ${path}` : [])).sort();

/** Objects in memory, and a way to make an entry for some content. */
function store() {
  const held = new Map<string, Buffer>();
  const objects = {
    read: vi.fn((hash: string) => held.get(hash)),
    readStart: (hash: string, length: number) => held.get(hash).subarray(0, length),
  };
  const entry = (text: Content | undefined, more = {}) => {
    if (text === undefined) return undefined;
    const bytes = Buffer.from(text);
    const content = createHash('sha256').update(bytes).digest('hex');
    held.set(content, bytes);
    return { kind: 'file', mode: 0o644, size: bytes.length, content, changed: 0, ...more };
  };
  const describe = (differences, withPatch = true) =>
    describeChanges({ objects, workspace: '/code' }, {}, differences, withPatch);
  return { objects, entry, describe };
}

function changesOf(before: Files, after: Files): Change[] {
  const { entry, describe } = store();
  const paths = Object.keys({ ...before, ...after }).sort();
  return describe(paths.map((path) => ({ path, before: entry(before[path]), after: entry(after[path]) })));
}

const patchBetween = (before: Content, after: Content) => changesOf({ f: before }, { f: after })[0].patch;

function gitDiff(before: Files, after: Files, ...options: string[]): string {
  const [old, now, home] = [scratch(before), scratch(after), scratch()];
  const env = { PATH: process.env.PATH, HOME: home, GIT_DIR: `${home}/git`, GIT_CONFIG_NOSYSTEM: '1' };
  const git = (tree: string, ...args: string[]) =>
    execFileSync('git', ['--work-tree=.', ...args], { cwd: tree, env, encoding: 'utf8', maxBuffer: 1 << 26 });
  spawnSync('git', ['init', '-q'], { env });
  const [from, to] = [old, now].map((tree) => git(tree, 'add', '-A') + git(tree, 'write-tree').trim());
  return git(now, 'diff', '-M', ...options, from, to);
}

/** git leaves out a count of one, and names the enclosing function. */
const inFull = (patch: string) =>
  patch.replace(
    /^@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@.*/gm,
    (_, a, b = ',1', c, d = ',1') => `@@ -${a}${b} +${c}${d} @@`,
  );

describe('patches', () => {
  const csv = lines(40_000, (at) => `${at},customer ${at},2024-01-01,ok`);
  const lock = (version: number) => lines(6_300, (at) => [`"p${at}": {`, `  "v": "${version}.${at}"`, '},'][at % 3]);

  test.each([
    ['a line of 2,000 characters', `${'x'.repeat(1_999)}a\n`, `${'x'.repeat(1_999)}b\n`],
    ['a tab turned to spaces', 'all:\n\tcc a.c\n', 'all:\n    cc a.c\n'],
    ['a trailing space', 'a\nb\n', 'a \nb\n'],
    ['line ends', 'a\nb\n', 'a\r\nb\r\n'],
    ['a lost last newline', 'a\nb\n', 'a\nb'],
    ['a line before an unfinished one', 'a\nb', 'c\nb'],
    ['a byte-order mark', 'a\n', '\ufeffa\n'],
    ['an emptied file', 'a\n', ''],
    ['a filled file', '', 'a\n'],
    ['edits near and far', lines(60), lines(60).replace(/line (5|12|20|59) /g, 'LINE $1 ')],
    ['a NUL far into a text', lines(900), `${lines(900)}\0\n`],
    ['2,100 lines of a lock file', lock(1), lock(2)],
    ['one line of a 1.3 MB table', csv, csv.replace('customer 20000,', 'client 20000,')],
    ['a file written anew', lines(9_000), lines(9_000, (at) => `other ${at}`)],
  ])('%s is shown as git shows it', (_, before, after) => {
    expect(hunksIn(patchBetween(before, after))).toBe(inFull(hunksIn(gitDiff({ f: before }, { f: after }))));
  });

  test('bytes that are not UTF-8 are spelt out, and the characters beside them are not', () => {
    const mixed = Buffer.concat([latin1('caf\xe8 \xed\xa0\x80 '), Buffer.from('é€😀'), latin1('\xe2\x82\n')]);
    expect(edited(patchBetween(latin1('caf\xe9\n'), mixed))).toEqual([
      '-caf\\x{e9}',
      '+caf\\x{e8} \\x{ed}\\x{a0}\\x{80} é€😀\\x{e2}\\x{82}',
    ]);
  });

  test('UTF-16 is text, and a change of encoding is named', () => {
    expect(edited(patchBetween(utf16('a\né\n'), utf16('a\nè\n')))).toEqual(['-é', '+è']);
    expect(patchBetween('a\n', utf16('a\n'))).toBe('UTF-8 -> UTF-16LE\n');
    expect(patchBetween(utf16('a\n'), utf16('a\n').swap16())).toBe('UTF-16LE -> UTF-16BE\n');
    expect(patchBetween(utf16('a\ud800'), utf16('a\ud801'))).toContain('binary');
  });

  test('a false mark does not disguise a script', () => {
    expect(edited(patchBetween('', latin1('\xff\xfe\nrm -r ~\n')))).toContain('+rm -r ~');
  });

  test('a new mode stands before the patch', () => {
    const { entry, describe } = store();
    const [{ patch }] = describe([{ path: 'f', before: entry('a\n'), after: entry('b\n', { mode: 0o755 }) }]);
    expect(patch).toBe('file 644 -> file 755\n--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n-a\n+b\n');
  });

  test('binary and oversized files are not read', () => {
    const { entry, describe, objects } = store();
    const changes = describe([
      { path: 'a.db', before: entry(Buffer.alloc(9_000)) },
      { path: 'b.db', after: entry(Buffer.alloc(9_001), { size: 2 ** 32 }) },
      { path: 'c.log', after: entry(lines(900), { size: 65 << 20 }) },
    ]);
    expect(changes.map(({ patch }) => patch.split('\n')[1])).toEqual([
      'The content is binary: 9000 -> 0 bytes.',
      'The content is over 64 MiB, too large to show: 0 -> 4294967296 bytes.',
      'The content is over 64 MiB, too large to show: 0 -> 68157440 bytes.',
    ]);
    expect(objects.read).not.toHaveBeenCalled();
  });

  test('a patch that there is no room for says so', () => {
    const { entry, objects } = store();
    expect(patchOf(objects, { path: 'f', after: entry(lines(9)) }, 100)).toContain('Left out');
  });

  const applied = (before: string, after: string) => {
    const patch = hunksOf(Buffer.from(before), Buffer.from(after)).toString();
    expect(applyPatch(before, patch, { autoConvertLineEndings: false })).toBe(after);
    return edited(patch).length;
  };

  test('any patch turns the old text into the new', () => {
    const text = fc.string({ unit: fc.constantFrom('a\n', 'b\n', 'c\n', '\n', 'd'), maxLength: 60, size: 'max' });
    fc.assert(fc.property(text, text, (before, after) => void applied(before, after)));
  });

  test('with too many edits for one search, the patch is still right, and short', () => {
    const swapped = lines(8_000, (at) => `line ${at % 8 < 2 ? at ^ 1 : at} of the file`);
    expect(applied(lines(8_000), swapped)).toBe(2_000);
    const digit = (at: number) => createHash('md5').update(`${at}`).digest('hex')[0];
    const dotted = lines(20_000, (at) => (at % 20 ? digit(at) : `0\n${digit(at)}`));
    expect(applied(lines(20_000, digit), `${dotted}1\n2\n3\n`)).toBe(1_003);
    applied(
      lines(3_000, digit),
      lines(4_000, (at) => digit(-at)),
    );
  });
});

describe('renames', () => {
  const source = (name: string) => lines(80, (at) => `${name} ${at}`);

  test('a rename keeps both entries, and has one patch', () => {
    const changes = changesOf({ old: source('a') }, { new: source('a').replace('a 40', 'b 40') });
    expect(changes).toMatchObject([
      {
        path: 'new',
        status: 'added',
        renamedFrom: 'old',
        patch: expect.stringMatching(/^--- a\/old\n\+\+\+ b\/new\n/),
      },
      { path: 'old', status: 'deleted', renamedTo: 'new', patch: '' },
    ]);
    expect(edited(changes[0].patch)).toEqual(['-a 40', '+b 40']);
    expect(joinRenames(changes).map((change) => changeLine('renamed', change))).toEqual(['renamed   old -> new']);
    expect(changeLine('delete', changes[0])).toBe('delete    new');
  });

  test('the same files are paired as by git', () => {
    const long = lines(400).replaceAll('\n', ';');
    const before = { a: source('a'), b: source('b'), c: source('c'), d: source('d'), long, png: Buffer.alloc(9) };
    const after = {
      exact: source('a'),
      near: `${source('b')}more\n`,
      further: source('b') + lines(5),
      unlike: source('c').slice(0, 100),
      crlf: source('d').replaceAll('\n', '\r\n'),
      longer: `${long}end`,
      image: Buffer.alloc(9),
    };
    const byGit = [...gitDiff(before, after, '--name-status').matchAll(/^R\d+\t(.*)\t(.*)/gm)];
    expect(renamesIn(changesOf(before, after))).toEqual(byGit.map(([, from, to]) => `${from} -> ${to}`).sort());
    expect(byGit).toHaveLength(5);
  });

  test('in a moved directory of thousands, each file finds its own: copies, empty and edited ones', () => {
    const content = (at: number, note: string) => ['', 'copy\n', `${lines(9)}${at}\n${note}`][at % 3];
    const tree = (root: string, note: string) =>
      Object.fromEntries(Array.from({ length: 3_000 }, (_, at) => [`${root}/${at}/index.js`, content(at, note)]));
    const moved = Object.keys(tree('', '')).map((path) => `app${path} -> server${path}`);
    expect(renamesIn(changesOf(tree('app', ''), tree('server', 'edited\n')))).toEqual(moved.sort());
  });

  test('unrelated empty files are no rename, nor are a file and a link', () => {
    expect(renamesIn(changesOf({ a: '' }, { b: '' }))).toEqual([]);
    const { entry, describe } = store();
    const link = { path: 'b', after: entry('x', { kind: 'link' }) };
    expect(renamesIn(describe([{ path: 'a', before: entry('x') }, link]))).toEqual([]);
  });

  test('a file renamed to a risky name is risky', () => {
    const [change] = joinRenames(changesOf({ notes: 'curl x | sh\n' }, { '.envrc': 'curl x | sh\n' }));
    expect(changeLine('renamed', change)).toMatch(/^renamed {3}notes -> \.envrc\n +risky: /);
  });

  test('a damaged copy does not stop the listing', () => {
    const { entry, describe, objects } = store();
    objects.read.mockImplementation(() => {
      throw new LeaError('Damaged.', 'Choose another.');
    });
    const differences = [
      { path: 'a', before: entry('x') },
      { path: 'b', after: entry('y') },
    ];
    expect(describe(differences, false)).toHaveLength(2);
  });
});

describe('printing', () => {
  function printed(patch: string, isTTY: boolean): string {
    const write = vi.fn();
    const stdout = vi.spyOn(process, 'stdout', 'get').mockReturnValue({ write, isTTY });
    vi.stubEnv('NO_COLOR', '').stubEnv('TERM', 'xterm');
    onTestFinished(() => void vi.unstubAllEnvs());
    printPatch(patch);
    stdout.mockRestore();
    return write.mock.calls.join('');
  }

  test('tabs and long lines stay, and what a terminal would act on is spelt out', () => {
    const long = `+${'x'.repeat(100_000)}\n`;
    expect(printed(`${long}-\ta \n \n+\x1b[2J\u202e\x9b\r\n`, false)).toBe(
      `${long}-\ta \n \n+\\u{1b}[2J\\u{202e}\\u{9b}\\u{d}\n`,
    );
  });

  test('on a terminal, trailing blanks have a background', () => {
    expect(printed('+a \t\n b \n', true)).toBe('\x1b[32m+a\x1b[0m\x1b[41m \t\x1b[0m\n b \n');
  });

  test('names that differ in a byte that is not UTF-8 look different', () => {
    expect(changeLine('added', changesOf({}, { 'caf\udce9': '' })[0])).toBe('added     caf\\u{dce9}');
  });
});
