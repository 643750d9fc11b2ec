import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, renameSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readIndex } from '../../../src/workspace/git/index-file.ts';
import { scratch } from '../support/files.ts';

function repository(hash = 'sha1', files: Record<string, string> = {}) {
  const cwd = scratch(files);
  const run = (args: string[], input?: Buffer) =>
    execFileSync('git', args, { cwd, env: { PATH: process.env.PATH }, input, encoding: 'utf8' });
  const git = (...args: string[]) => run(args);
  git('init', '-q', '--template=', `--object-format=${hash}`);
  const id = 'c'.repeat(hash === 'sha1' ? 40 : 64);
  /** Mode 0 removes. A path has one character for each byte. */
  const put = (paths: string[], mode = '100644', stage = 0) =>
    run(
      ['update-index', '-z', '--index-info'],
      Buffer.from(paths.map((path) => `${mode} ${id} ${stage}\t${path}\0`).join(''), 'latin1'),
    );
  const directory = join(cwd, '.git');
  return { git, put, directory, read: () => readIndex(directory) };
}

describe.each([
  ['sha1', '2'],
  ['sha1', '4'],
  ['sha256', '2'],
  ['sha256', '4'],
])('with %s and version %s', (hash, version) => {
  it('knows files, directories, submodules, conflicts and names that are not UTF-8', () => {
    const { git, put, read } = repository(hash);
    put(['a.b', 'a/b/c', 'a0', '\xc3\xa9/\xe9']);
    put(['lib/sub'], '160000');
    for (const stage of [1, 2, 3]) put(['both'], '100644', stage);
    git('update-index', '--index-version', version);
    const index = read();
    expect(index.startingWith('')).toEqual(['a.b', 'a/b/c', 'a0', 'both', 'lib/sub', 'é/\udce9']);
    const paths = ['', 'a', 'a/b', 'a/b/c', 'a/c', 'bot', 'both', 'lib/sub', 'lib/sub/x', 'é', 'é/\udce9'];
    expect(paths.filter(index.has)).toEqual(['a/b/c', 'both', 'lib/sub', 'é/\udce9']);
    expect(paths.filter((path) => !index.hasUnder(path))).toEqual(['a/c', 'bot', 'lib/sub/x']);
  });

  it('lays a split index over the shared one', () => {
    const { git, put, read } = repository(hash);
    const paths = Array.from({ length: 600 }, (_, at) => `d${Math.floor(at / 200)}/${1000 + at}`);
    git('config', 'splitIndex.maxPercentChange', '100');
    put(paths);
    git('update-index', '--index-version', version, '--split-index');
    put([paths[3], ...paths.slice(200, 400), paths[599]], '0');
    put([paths[5], paths[450], 'a', 'd2/new'], '100755');
    expect(read().startingWith('')).toEqual(git('ls-files').trim().split('\n'));
    expect([paths[3], paths[5], paths[599], 'a'].map(read().has)).toEqual([false, true, false, true]);
    expect(['d0', 'd1', 'd2'].map(read().hasUnder)).toEqual([true, false, true]);
  });

  it('takes what is in a sparse directory as perhaps tracked, and never as surely so', () => {
    const { git, read } = repository(hash, { 'in/a': '', 'out/deep/.env': '', top: '' });
    git('add', '.');
    git('-c', 'user.name=A', '-c', 'user.email=a@example.test', 'commit', '-m', 'first');
    git('sparse-checkout', 'set', '--cone', '--sparse-index', 'in');
    git('update-index', '--index-version', version);
    const index = read();
    expect(index.startingWith('')).toEqual(['in/a', 'top']);
    expect(['out/deep/.env', 'out/other', 'outer', 'in/b'].map(index.has)).toEqual([true, true, false, false]);
    expect(['out', 'out/deep', 'outer'].map(index.hasUnder)).toEqual([true, true, false]);
  });

  it('reads the tables that let git load an index in threads', () => {
    const { git, put, read } = repository(hash);
    const paths = Array.from({ length: 20 }, (_, at) => `src/file${10 + at}`);
    git('config', 'index.threads', '4');
    git('config', 'index.version', version);
    put(paths);
    expect(read().startingWith('src/')).toEqual(paths);
  });

  it('an index that is missing, or has no entries, is empty', () => {
    const { git, read } = repository(hash);
    expect(read().hasUnder('')).toBe(false);
    git('-c', `index.version=${version}`, 'read-tree', '--empty');
    expect(read().hasUnder('')).toBe(false);
  });
});

describe.each(['index', 'sharedindex'])('nothing is known when the %s', (kind) => {
  const replace = (file: string, make: () => void) => {
    renameSync(file, `${file}.old`);
    make();
  };
  it.each<[string, (file: string) => void]>([
    ['is empty', (file) => truncateSync(file, 0)],
    ['is cut short', (file) => truncateSync(file, readFileSync(file).length - 1)],
    ['is huge', (file) => truncateSync(file, 2 ** 30)],
    ['is of a later version', (file) => writeFileSync(file, readFileSync(file).fill(5, 7, 8))],
    ['claims billions of entries', (file) => writeFileSync(file, readFileSync(file).fill(255, 8, 12))],
    ['is a link', (file) => replace(file, () => symlinkSync(`${file}.old`, file))],
    ['is a pipe', (file) => replace(file, () => execFileSync('mkfifo', [file]))],
  ])('%s', (_, spoil) => {
    const { git, put, read, directory } = repository();
    put(['a']);
    git('update-index', '--split-index');
    spoil(
      join(
        directory,
        readdirSync(directory).find((name) => name.startsWith(kind)),
      ),
    );
    expect(read()).toBeUndefined();
  });
});

it('nothing is known through a link, with an unknown extension that matters, or without the shared index', () => {
  const { git, put, read, directory } = repository();
  put(['a']);
  git('update-index', '--split-index');
  expect(readIndex(join(scratch({ '.git': `-> ${directory}` }), '.git'))).toBeUndefined();
  const unknown = Buffer.from(readFileSync(join(directory, 'index'), 'latin1').replace('link', 'next'), 'latin1');
  expect(readIndex(scratch({ index: unknown }))).toBeUndefined();
  rmSync(git('rev-parse', '--path-format=absolute', '--shared-index-path').trim());
  expect(read()).toBeUndefined();
});
