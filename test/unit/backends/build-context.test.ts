import { execFileSync } from 'node:child_process';
import { truncateSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { buildInputs, refuseWritableInputs } from '../../../src/backends/build-context.ts';
import { isIgnored, parseIgnoreFile } from '../../../src/backends/context-patterns.ts';
import { sourcesOf } from '../../../src/backends/dockerfile-sources.ts';
import { scratch } from '../support/files.ts';
import { planFrom } from '../support/plan.ts';

const imageWith = (image: object) => planFrom(JSON.stringify({ image })).image;
const namesIn = (root: string, image: object, skips?) =>
  [...buildInputs(imageWith(image), skips).keys()].map((path) => relative(root, path)).sort();

it.each([
  ['COPY --chmod=755 a "b/c" /d/', ['a', 'b/c']],
  ['add ["a b", "/c"]', ['a b']],
  ['COPY a \\\n# comment\n  ./b/../c/ /d', ['a', 'c']],
  ['# escape=`\nCOPY a `\n b /c', ['a', 'b']],
  ['COPY --from=build a /\nADD https://example.com/a /\nCOPY <<EOF /a\ntext\nEOF', []],
  ['COPY scripts/$NAME.sh /', ['scripts']],
  ['COPY $NAME /', ['']],
  ['COPY ../../secret /', ['secret']],
  ['RUN --mount=type=cache,target=/c --mount=type=bind,source=go.sum,target=/g true', ['go.sum']],
  ['RUN --mount=target=/all --mount=from=build,target=/b true', ['']],
])('finds what %j names', (dockerfile, sources) => {
  expect(sourcesOf(dockerfile).map((pattern) => pattern.join('/'))).toEqual(sources);
});

it.each([
  ['node_modules', 'node_modules/a/b', true],
  ['node_modules', 'web/node_modules/a', false],
  ['**/node_modules', 'web/node_modules/a', true],
  ['**/node_modules', 'node_modules/a', true],
  ['/build/', 'build/a', true],
  ['*.md\n!README.md', 'README.md', false],
  ['!README.md\n*.md', 'README.md', true],
  ['*\n!src/keep', 'src/keep/a', false],
  ['*\n!src/keep', 'src/other', true],
  ['*/temp?', 'a/temp1', true],
  ['**.lo[f-h]', 'a/b.log', true],
  ['[^a]', 'a', false],
  ['a/**', 'a', false],
  ['# a\r\nb\r\n', 'b', true],
  [`${'*a'.repeat(100)}b`, 'a'.repeat(250), false],
])('reads the .dockerignore %j for %s', (text, path, ignored) => {
  expect(isIgnored(parseIgnoreFile(text), path.split('/'), false)).toBe(ignored);
});

it('takes from a project only what the Dockerfile names, and is neither ignored nor skipped', () => {
  const root = scratch({
    '.devcontainer/Dockerfile': 'FROM x\nCOPY package*.json tools /app/',
    '.devcontainer/mine/install.sh': '#!/bin/sh',
    '.dockerignore': 'tools/cache\n!tools/cache/keep',
    'package.json': '{}',
    'src/link': '-> /etc/passwd',
    'tools/.env': 'secret',
    'tools/cache/big': '',
    'tools/cache/keep': '',
  });
  const feature = join(root, '.devcontainer/mine');
  const image = { dockerfile: join(root, '.devcontainer/Dockerfile'), context: root, features: { [feature]: {} } };
  expect(namesIn(root, image, (path) => path.endsWith('/.env'))).toEqual([
    '.devcontainer/Dockerfile',
    '.devcontainer/mine/install.sh',
    '.dockerignore',
    'package.json',
    'tools/cache/keep',
  ]);
  expect(buildInputs(imageWith(image)).get(join(feature, 'install.sh'))).toEqual({
    content: Buffer.from('#!/bin/sh'),
    isProgram: true,
  });
});

it("prefers the Dockerfile's own ignore file", () => {
  const root = scratch({ D: 'COPY a b /', 'D.dockerignore': 'a', '.dockerignore': 'b', a: '', b: '' });
  expect(namesIn(root, { dockerfile: join(root, 'D') })).toEqual(['D', 'D.dockerignore', 'b']);
});

it('follows no link, opens no pipe, and is bounded', () => {
  const root = scratch({
    'outside/Dockerfile': 'COPY . /',
    'linked-file': '-> outside/Dockerfile',
    'linked-directory': '-> outside',
    'piped/Dockerfile': 'COPY . /',
    'large/Dockerfile': 'COPY . /',
    'large/data': '',
  });
  execFileSync('mkfifo', [join(root, 'piped/pipe')]);
  truncateSync(join(root, 'large/data'), 2 ** 30);
  const at = (path: string) => join(root, path);
  const reading = (image: object) => () => buildInputs(imageWith(image));
  expect(reading({ dockerfile: at('linked-file') })).toThrow('is a link');
  expect(reading({ dockerfile: at('linked-directory/Dockerfile') })).toThrow('a link leads to it');
  expect(reading({ dockerfile: at('outside/Dockerfile'), context: at('linked-directory') })).toThrow('a link leads');
  expect(reading({ features: { [at('linked-directory')]: {} } })).toThrow('a link leads to it');
  expect(reading({ dockerfile: at('piped/Dockerfile') })).toThrow('a special file');
  expect(reading({ dockerfile: at('piped/pipe') })).toThrow('is not a file');
  expect(reading({ dockerfile: at('large/Dockerfile') })).toThrow('500 MB');
});

it('refuses a context or a feature that a sandbox can write', () => {
  const root = scratch({ 'image/Dockerfile': '', 'shop/feature/install.sh': '' });
  const dockerfile = join(root, 'image/Dockerfile');
  const check = (image: object) => () => refuseWritableInputs(imageWith(image), [join(root, 'shop')]);
  expect(check({ dockerfile })).not.toThrow();
  expect(check({ dockerfile, context: root })).toThrow('a sandbox can write');
  expect(check({ features: { [join(root, 'shop/feature')]: {} } })).toThrow('a sandbox can write');
});
