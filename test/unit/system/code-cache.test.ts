import { spawnSync } from 'node:child_process';
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';

/** An installation whose bundle prints a word. Each start is a process, since V8 remembers what it has compiled. */
function installation() {
  const directory = mkdtempSync(join(tmpdir(), 'lea-cache-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const contents = `import { loadBundle } from './src/host/code-cache.ts';
    loadBundle(__dirname + '/bundle.cjs', process.argv[2])(require, __dirname);`;
  const outfile = join(directory, 'boot.cjs');
  buildSync({ stdin: { contents, resolveDir: '.' }, bundle: true, platform: 'node', outfile });
  const cache = join(directory, 'cache');
  return {
    cache,
    install: (word, digest) =>
      writeFileSync(
        join(directory, 'bundle.cjs'),
        `(function () { console.log('${word}'); process.exitCode = Number(process.argv[3]); })\n// ${digest.repeat(64)}\n`,
      ),
    start: (purpose = 'run', code = 0) =>
      spawnSync(process.execPath, [outfile, purpose, code], { encoding: 'utf8', env: {} }).stdout.trim(),
    saved: () => readdirSync(cache).map((name) => join(cache, name)),
  };
}

test('bytecode serves the same build and purpose, and no other', () => {
  const { install, start } = installation();
  install('one', 'a');
  expect(start()).toBe('one');

  // Only bytecode can still know the old word.
  install('two', 'a');
  expect(start()).toBe('one');
  expect(start('ls')).toBe('two');

  install('two', 'b');
  expect(start()).toBe('two');
});

test('a start that fails leaves no bytecode', () => {
  const { install, start } = installation();
  install('one', 'a');
  expect(start('run', 2)).toBe('one');

  install('two', 'a');
  expect(start()).toBe('two');
});

test.each([
  ['truncated', (path) => truncateSync(path, statSync(path).size >> 1)],
  ['empty', (path) => truncateSync(path)],
  [
    'changed in its middle',
    (path) => writeFileSync(path, readFileSync(path, 'latin1').replace('one', 'own'), 'latin1'),
  ],
  ['garbage', (path) => writeFileSync(path, 'garbage'.repeat(500))],
])('a cache that is %s is made again', (_, damage) => {
  const { install, start, saved } = installation();
  install('one', 'a');
  start();
  const { size } = statSync(saved()[0]);
  damage(saved()[0]);

  expect([start(), start()]).toEqual(['one', 'one']);
  expect(saved().map((path) => statSync(path).size)).toEqual([size]);
});

test('an installation that can hold no cache starts without', () => {
  const { install, start, cache } = installation();
  install('one', 'a');
  writeFileSync(cache, '');

  expect(start()).toBe('one');
});

test.runIf(process.getuid() === 0)("root leaves nothing in another user's installation", () => {
  const { install, start, cache } = installation();
  install('one', 'a');
  chownSync(join(cache, '../bundle.cjs'), 1000, 1000);

  expect([start(), existsSync(cache)]).toEqual(['one', false]);
});
