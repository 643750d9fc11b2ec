import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { programNeeds } from '../../../../src/backends/native/program-needs.ts';
import { scratch } from '../../support/files.ts';

const NODE = '#!/usr/bin/env node\n';
const SH = '#!/bin/sh\n';

/** What is shown for the programs in `tools/bin`. A sandbox can write `theirs`. */
function needs(files: Record<string, string>, scripts = (_root: string) => ({})) {
  const root = scratch({ 'tools/bin/': '', ...files });
  for (const [name, text] of Object.entries(scripts(root))) writeFileSync(join(root, name), text, { mode: 0o755 });
  const { readOnly, links } = programNeeds([join(root, 'tools/bin')], {
    home: join(root, 'home'),
    secret: [join(root, 'state')],
    hostile: [join(root, 'theirs')],
    system: { readOnly: ['/usr', '/bin'], links: [] },
  });
  return [...readOnly, ...links.map(({ path }) => path)].map((path) => relative(root, path));
}

test('a package gets the packages beside it, and nothing else of its prefix', () => {
  const files = { 'tools/bin/a': '-> ../lib/node_modules/a/cli.js', 'tools/lib/node_modules/a/cli.js': NODE };
  expect(needs({ ...files, 'tools/lib/notes': 'x', 'tools/etc/npmrc': 'x' })).toEqual(['tools/lib/node_modules']);
});

test('a linked project gives its code, and the links on the way are made', () => {
  const project = { 'p/cli.js': NODE, 'p/more.js': '', 'p/package.json': '', 'p/dist/x': '', 'p/.env': '', 'p/db': '' };
  expect(needs({ ...project, 'tools/bin/p': '-> ../../current/cli.js', current: '-> p' })).toEqual([
    ...['p/cli.js', 'p/dist', 'p/more.js', 'p/package.json'],
    'current',
  ]);
});

test('a script gets the sibling that it names, and its virtual environment', () => {
  const siblings = { 'tools/libexec/x': '', 'tools/lib/source': '', 'tools/package.json': '' };
  expect(needs({ ...siblings, 'tools/bin/a': `${SH}exec "$(dirname "$0")/../libexec/x"` })).toEqual(['tools/libexec']);
  const venv = { 'v/bin/python': '-> /bin/sh', 'v/pyvenv.cfg': '', 'v/lib/x': '', 'v/notes': '' };
  expect(needs(venv, (root) => ({ 'tools/bin/b': `#!${root}/v/bin/python\n` }))).toEqual([
    ...['v/lib', 'v/pyvenv.cfg'],
    'v/bin/python',
  ]);
});

test("nothing is shown for what is no program, for lea's state, or of the home", () => {
  expect(needs({ 'tools/bin/a': '-> ../../key', key: 'x', 'tools/bin/b': '-> ../../state/x', 'state/x': SH })).toEqual(
    [],
  );
  const home = {
    'home/bin/c': `${NODE}// ../lib ../share`,
    'home/package.json': '',
    'home/lib/x': '',
    'home/src/x': '',
  };
  expect(needs({ ...home, 'tools/bin/c': '-> ../../home/bin/c' })).toEqual(['home/bin/c']);
});

test("nothing is shown on a sandbox's word", () => {
  const files = { 'tools/bin/a': '-> ../../theirs/a', 'private/tool': SH };
  expect(needs({ ...files, 'theirs/a': '-> ../private/tool' })).toEqual([]);
  expect(needs({ ...files, 'theirs/': '' }, (root) => ({ 'theirs/a': `#!${root}/private/tool\n` }))).toEqual([
    'theirs/a',
  ]);
});
