import { linkSync, mkdirSync, realpathSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { withSteadyPaths } from '../../../src/backends/steady-paths.ts';
import { swappablePaths, swappableSources } from '../../../src/backends/swappable.ts';
import { scratch } from '../support/files.ts';

const scripts = vi.hoisted(() => ({ directory: '' }));
vi.mock('../../../src/system/installation.ts', () => ({
  installed: (path: string) => path.replace('dist', scripts.directory),
}));
const SOURCES = join(import.meta.dirname, '../../../src/backends');

function tree() {
  const root = realpathSync(scratch());
  const at = (name: string) => join(root, name);
  mkdirSync(at('quiet/outer/inner'), { recursive: true });
  writeFileSync(at('quiet/outer/inner/file'), '');
  return { at: (name: string) => at(`quiet/${name}`), file: at('quiet/outer/inner/file') };
}

function during(path: string, act: () => void) {
  return withSteadyPaths([path], async (confirm) => {
    // A file's times move in ticks.
    await sleep(20);
    act();
    await confirm();
  });
}

describe.each([
  { how: 'watched', directory: SOURCES },
  { how: 'judged by their times', directory: '/nowhere' },
])('paths that are $how', ({ directory }) => {
  test.each(['outer', 'outer/inner', 'outer/inner/file'])('are refused if %s was a link for a moment', async (name) => {
    scripts.directory = directory;
    const { at, file } = tree();

    const swapped = during(file, () => {
      renameSync(at(name), at('aside'));
      symlinkSync('/etc', at(name));
      rmSync(at(name));
      renameSync(at('aside'), at(name));
    });

    await expect(swapped).rejects.toThrow('changed as it was being mounted');
  });

  test('are refused if a file was put back from a second name', async () => {
    scripts.directory = directory;
    const { at, file } = tree();
    linkSync(file, at('second'));

    const swapped = during(file, () => {
      rmSync(file);
      linkSync(at('second'), file);
    });

    await expect(swapped).rejects.toThrow('changed as it was being mounted');
  });

  test('are refused if one is a link from the start', async () => {
    scripts.directory = directory;
    const { at } = tree();
    symlinkSync('outer', at('link'));

    await expect(during(at('link/inner'), () => {})).rejects.toThrow(`${at('link')} changed`);
  });
});

test.runIf(process.platform === 'linux')('files that come and go on the way are no reason to refuse', async () => {
  scripts.directory = SOURCES;
  const { at, file } = tree();
  const work = vi.fn(() => {
    for (const directory of ['.', 'outer', 'outer/inner']) {
      writeFileSync(at(`${directory}/draft`), '');
      renameSync(at(`${directory}/draft`), at(`${directory}/saved`));
    }
    writeFileSync(file, 'new');
  });

  await during(file, work);

  expect(work).toHaveBeenCalledOnce();
});

test("sources and targets count, but not lea's own files unless a sandbox was given their directory", () => {
  const mount = (source: string, target: string, writable = true) => ({ source, target, writable });
  const planned = [
    mount('/state/home', '/lea/home'),
    mount('/code', '/code'),
    mount('/state/mask', '/code/web/.env', false),
    mount('/state/git', '/code/.git'),
    mount('/code/.git/objects', '/code/.git/borrowed', false),
  ];

  expect(swappablePaths(planned, '/state').sort()).toEqual([
    ...['/code', '/code/.git', '/code/.git/objects', '/code/web/.env', '/state/git/borrowed'],
  ]);
  const added = [mount('/state/mask', '/code/a'), mount('/state/git/hooks', '/code/b'), mount('/code/c', '/code/c')];
  expect(swappableSources(added, planned, '/state')).toEqual(['/state/git/hooks', '/code/c']);
});
