import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from './support/files.ts';

const root = join(import.meta.dirname, '../..');
const page = readFileSync(join(root, 'docs/contributing.md'), 'utf8');
const blocks = (language: string) =>
  [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);

/** The page's diffs only add lines, and have no line numbers that could go stale. A reader may have applied them already. */
function applyHunk(text: string, hunk: string): string {
  if (hunk.match(/(?<=^\+).*\n/gm).every((line) => text.includes(line))) return text;
  const context = hunk.replace(/^\+.*\n/gm, '').replace(/^ /gm, '');
  expect(text.split(context), context).toHaveLength(2);
  return text.replace(context, () => hunk.replace(/^[+ ]/gm, ''));
}

test("the contributors' recipes fit the source, and pass the type check", () => {
  const files = Object.fromEntries(blocks('ts').map((text) => [text.slice('// '.length, text.indexOf('\n')), text]));
  const copy = scratch({ ...files, node_modules: `-> ${join(root, 'node_modules')}` });
  for (const name of ['src', 'config', 'seccomp', 'package.json', 'tsconfig.json'])
    cpSync(join(root, name), join(copy, name), { recursive: true });
  const diffs = blocks('diff').flatMap((text) => text.split(/^--- /m).slice(1));
  const edited = diffs.map((diff) => {
    const [, path, hunks] = /^(.*?)\n(.*)$/s.exec(diff);
    writeFileSync(join(copy, path), hunks.split('@@\n').reduce(applyHunk, readFileSync(join(copy, path), 'utf8')));
    return path;
  });
  expect([Object.keys(files).length, edited.length]).toEqual([4, 7]);

  // Only what these import, which takes less time than all the source.
  const project = { extends: './tsconfig.json', include: [], files: [...Object.keys(files), ...edited] };
  writeFileSync(join(copy, 'recipes.json'), JSON.stringify(project));
  const { status, stdout } = spawnSync(join(root, 'node_modules/.bin/tsc'), ['--project', 'recipes.json'], {
    cwd: copy,
    encoding: 'utf8',
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
}, 120_000);
