import { expect, test } from 'vitest';
import { openRows, treeRows } from '../../../src/web/page/review/tree-rows.ts';

const FILES = [
  { path: 'web/package.json', risks: [{ what: 'a script', why: 'npm runs it' }] },
  { path: 'README.md' },
  { path: 'src/deep/er/a.ts', renamedFrom: 'lib/Old.ts' },
  { path: 'src/b.ts' },
  { path: '.mcp.json', heldIn: ['the file'] },
].map((file) => ({ status: 'added', kind: 'file', risks: [], ...file }));

const drawn = (rows) => rows.map(({ depth, name, files }) => `${' '.repeat(depth)}${name} ${files}`);

test('held and risky files come first, and folders that hold only a folder share a row', () => {
  expect(drawn(treeRows(FILES, ''))).toEqual([
    'Held 4',
    ' .mcp.json 4',
    'Risky 0',
    ' web/package.json 0',
    'src/ 2,3',
    ' deep/er/ 2',
    '  a.ts 2',
    ' b.ts 3',
    'README.md 1',
  ]);
});

test("a filter also finds a file's old name", () => {
  expect(drawn(treeRows(FILES, ' old.TS '))).toEqual(['src/deep/er/ 2', ' a.ts 2']);
});

test('a closed folder hides only what is in it', () => {
  const rows = openRows(treeRows(FILES, ''), new Set(['Held', '/src/deep/er/']));
  expect(rows.map(({ name }) => name).join(' ')).toBe('Held Risky web/package.json src/ deep/er/ b.ts README.md');
});
