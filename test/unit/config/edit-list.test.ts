import { chmodSync, lstatSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { editLists, editsFor } from '../../../src/config/edit-list.ts';
import { prepareRewrite, readTextFile } from '../../../src/config/text-file.ts';
import { parseYaml } from '../../../src/config/yaml-document.ts';
import { complaint } from '../support/errors.ts';
import { scratch } from '../support/files.ts';

const set = (text: string, entries: string[], path = ['egress', 'allow']) =>
  editLists(parseYaml('c', text), [{ path, entries }]);

test.each([
  ['', 'egress:\n  allow: [a, b]\n'],
  ['# only this', '# only this\negress:\n  allow: [a, b]\n'],
  ['agent:   claude   # mine\n\n# end\n', 'agent:   claude   # mine\negress:\n  allow: [a, b]\n\n# end\n'],
  ['egress: # net\nnested: true\n', 'egress: # net\n  allow: [a, b]\nnested: true\n'],
  ['egress:\n    deny:\n    - x\nnested: true\n', 'egress:\n    deny:\n    - x\n    allow: [a, b]\nnested: true\n'],
  ['egress:\n  allow:  # none\n', 'egress:\n  allow: [a, b]  # none\n'],
  ['egress: ~\n', 'egress: { allow: [a, b] }\n'],
  ['egress: {}\n', 'egress: { allow: [a, b] }\n'],
  ['egress: { deny: [x] }\n', 'egress: { deny: [x], allow: [a, b] }\n'],
  ['egress:\n  allow: []\n', 'egress:\n  allow: [a, b]\n'],
  ['egress:\n  allow: [ x, "a", y ]  # why\n', 'egress:\n  allow: [ "a", b ]  # why\n'],
  ['egress:\n  allow:\n  - a # one\n  - x # two\n', 'egress:\n  allow:\n  - a # one\n  # two\n  - b\n'],
  ['egress:\n  allow: [\n    x,\n    a # one\n  ]\n', 'egress:\n  allow: [\n    a, # one\n    b\n  ]\n'],
  ['base: &b [a]\negress:\n  allow: *b\n', 'base: &b [a]\negress:\n  allow: [a, b]\n'],
])('%j keeps its layout', (text, edited) => {
  expect(set(text, ['a', 'b'])).toBe(edited);
});

test('a list that loses its last item stays a list', () => {
  expect(set('egress:\n  allow:\n    - x\nnested: true\n', [])).toBe('egress:\n  allow: []\nnested: true\n');
});

test('what YAML would misread is quoted', () => {
  expect(set('', ['*', 'a.test:81', '1e3'], ['/my app: #1'])).toBe('"/my app: #1": ["*", "a.test:81", "1e3"]\n');
});

test('an edit that would spread through an anchor is refused', () => {
  expect(complaint(() => set('egress:\n  allow: &x [a]\n  deny: *x\n', ['a', 'b']))).toContain('changed nothing');
});

test.each([
  ['[x, y, a, z]', '[a]'],
  ['[a, x, y]', '[a]'],
  ['[x, y, z]', '[a]'],
  ['[\n  a, x,\n  y,\n  z\n]', '[\n  a, \n]'],
])('several items leave %j at once', (list, edited) => {
  expect(set(`l: ${list}\n`, ['a'], ['l'])).toBe(`l: ${edited}\n`);
});

test.each([
  ['UTF-8', (text) => Buffer.from(text)],
  ['UTF-8 with a BOM', (text) => Buffer.from(`\ufeff${text}`)],
  ['UTF-16LE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['UTF-16BE', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
])('a linked file in %s is saved as UTF-8, with its line ends and mode', (_name, encode) => {
  const root = scratch({ real: encode('# é\r\n'), link: '-> real' });
  const link = join(root, 'link');
  chmodSync(link, 0o666);
  prepareRewrite(link, `${readTextFile(link)}a: 1\n`)();
  expect(readFileSync(join(root, 'real'))).toEqual(Buffer.from('# é\r\na: 1\r\n'));
  expect([lstatSync(link).isSymbolicLink(), statSync(link).mode & 0o777]).toEqual([true, 0o666]);
});

test('a file with bytes that are not UTF-8 is not saved without them', () => {
  const file = join(scratch({ c: Buffer.from('\n# é\n', 'latin1') }), 'c');
  expect(complaint(() => prepareRewrite(file, readTextFile(file)))).toMatch(/c:2: .*Save the file as UTF-8/s);
});

test('no file is written that would be past a limit', () => {
  const file = join(scratch({ c: '\r\n' }), 'c');
  expect(complaint(() => prepareRewrite(file, '\n'.repeat(600_000)))).toMatch(/changed nothing.*1 MiB/);
  const repeated = `a: &a [${'x,'.repeat(998)}]\nb: [${'*a,'.repeat(99)}]\n`;
  const entries = Array.from({ length: 200 }, (_, index) => `h${index}`);
  expect(complaint(() => set(repeated, entries))).toMatch(/changed nothing.*100,000 values/);
  expect(complaint(() => editsFor([], 'workspace.private', undefined, ['../x']))).toContain('workspace.private');
});
