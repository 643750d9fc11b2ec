import { chmodSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { takeBaseline } from '../../../src/workspace/risks/baseline.ts';
import { survey } from '../../../src/workspace/risks/survey.ts';
import { scratch } from '../support/files.ts';

// No mode closes a directory to root.
vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  const readdirSync = (path: string, options) => {
    if (/closed\/\.$/.test(path)) throw Object.assign(new Error('closed'), { code: 'EACCES' });
    return fs.readdirSync(path, options);
  };
  return { ...fs, readdirSync };
});

test.each([
  ['is not reported for a new file beside it', (root: string) => writeFileSync(join(root, 'new'), ''), []],
  ['is reported once its mode was set', (root: string) => chmodSync(join(root, 'closed'), 0o700), ['closed']],
  [
    'is reported once it was moved',
    (root: string) => renameSync(join(root, 'closed'), join(root, 'also-closed')),
    ['also-closed'],
  ],
])('a closed directory %s', async (_, run, expected) => {
  const root = scratch({ 'closed/a': '' });
  // Longer than a tick of the file system's clock.
  await sleep(30);
  const baseline = takeBaseline({ root, isGitDirectory: false }, []);
  run(root);
  expect(survey(baseline).risks.map(({ path }) => path)).toEqual(expected);
});
