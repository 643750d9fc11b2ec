import { expect, it } from 'vitest';
import { realPath, waypoints } from '../../../src/system/links.ts';
import { findProgram } from '../../../src/system/programs.ts';
import { scratch } from '../support/files.ts';

it('follows links as far as a path exists, and names each one', () => {
  const root = scratch({ 'real/': '', one: '-> two', two: '-> real' });
  expect(realPath(`${root}/one/new/file`)).toBe(`${root}/real/new/file`);
  expect(waypoints(`${root}/one/new`)).toEqual([`${root}/one`, `${root}/two`, `${root}/real/new`]);
});

it.each([
  ['good', 'good'],
  ['ws', 'safe'],
  ['linked', 'safe'],
  ['text', 'safe'],
  ['folder', 'safe'],
])('with %s first on the path, finds the program in %s', (first, found) => {
  const root = scratch({
    'good/git': '#!',
    'safe/git': '#!',
    'ws/git': '#!',
    'ws/hop': '-> ../good/git',
    'linked/git': '-> ../ws/hop',
    'text/git': '',
    'folder/git/': '',
  });
  expect(findProgram('git', `${root}/${first}:${root}/safe`, [`${root}/ws`])).toBe(`${root}/${found}/git`);
});
