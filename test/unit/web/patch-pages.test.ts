import { expect, test } from 'vitest';
import { pageOf } from '../../../src/web/review/patch-pages.ts';
import { patchBetween } from '../../../src/workspace/held/patch.ts';

const file = (text: string) => ({ kind: 'file' as const, content: Buffer.from(text) });
const patch = (before: string, after: string) => patchBetween('file', file(before), file(after));
const pagesOf = (text: string) => Array.from({ length: pageOf(text, 0).pages }, (_, page) => pageOf(text, page).rows);

test('lines that look like a header or a hunk stay lines, with their numbers', () => {
  const page = pageOf(patch('same\n-- a/file\n', 'same\n++ b/file\r@@ -9,1 +9,1 @@\n@@ x'), 0);
  expect(page).toMatchObject({ notes: [], added: 2, removed: 1, pages: 1 });
  expect(page.rows).toEqual([
    { sign: '@', text: '@@ -1,2 +1,3 @@' },
    { sign: ' ', text: 'same', old: 1, now: 1 },
    { sign: '-', text: '-- a/file', old: 2 },
    { sign: '+', text: '++ b/file\r@@ -9,1 +9,1 @@', now: 2 },
    { sign: '+', text: '@@ x', now: 3 },
    { sign: '\\', text: '\\ No newline at end of file' },
  ]);
});

test('the pages of a long patch have every line once', () => {
  const numbers = Array.from({ length: 1_000 }, (_, at) => at + 1);
  const pages = pagesOf(patch('', `${numbers.join('\n')}\n`));
  expect(pages.map((rows) => rows.length)).toEqual([400, 400, 201]);
  expect(pages.flat().slice(1)).toEqual(numbers.map((now) => ({ sign: '+', text: String(now), now })));
});

test('a very long line goes on over pages, and no character is split', () => {
  const line = `x${'😀'.repeat(50_000)}`;
  const pages = pagesOf(patch('', `${line}\n`));
  const rows = pages.flat().slice(1);
  expect(pages).toHaveLength(3);
  expect(rows.map(({ text }) => text).join('')).toBe(line);
  expect(rows.filter(({ text }) => /\p{Cs}/u.test(text))).toEqual([]);
  expect(rows.flatMap(({ now }) => now ?? [])).toEqual([1]);
});

test('binary content is a note', () => {
  expect(pageOf(patch('a', '\0\0'), 0)).toMatchObject({ notes: ['The content is binary: 1 -> 2 bytes.'], rows: [] });
});
