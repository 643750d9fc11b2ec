import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LeaError } from '../../../src/errors.ts';
import { Listing } from '../../../src/workspace/listing.ts';
import { Watcher } from '../../../src/workspace/watcher.ts';
import { scratch } from '../support/files.ts';

const RULES = { enters: (path) => !path.endsWith('node_modules'), notes: (path) => path.endsWith('.env') };

function watched(files = {}, burstLimit?: number) {
  const root = scratch(files);
  const onLoss = vi.fn();
  const watcher = new Watcher(onLoss, burstLimit);
  const listing = watcher.watch(root, { ...RULES, onChange() {} });
  onTestFinished(() => watcher.forget(listing));
  const found = async () => {
    await watcher.drain();
    watcher.recover();
    return [...listing.found].sort();
  };
  return { at: (name: string) => join(root, name), found, listing, watcher, onLoss };
}

test('a listing follows files and directories as they come, move and go', async () => {
  const { at, found } = watched({ 'a/.env': '', 'node_modules/.env': '' });
  expect(await found()).toEqual(['a/.env']);

  mkdirSync(at('b/c/d'), { recursive: true });
  writeFileSync(at('b/c/d/.env'), '');
  renameSync(at('a'), at('b/a'));
  symlinkSync('b', at('link'));
  expect(await found()).toEqual(['b/a/.env', 'b/c/d/.env']);

  // Its inode's number may be the same again.
  rmSync(at('b/c'), { recursive: true });
  mkdirSync(at('b/c'));
  expect(await found()).toEqual(['b/a/.env']);
  writeFileSync(at('b/c/.env'), '');
  expect(await found()).toEqual(['b/a/.env', 'b/c/.env']);
});

test.runIf(process.platform === 'linux')('a directory is read again only when a name in it has changed', async () => {
  const { at, found, listing } = watched({ 'a/b/': '', 'node_modules/': '' });
  const walk = (directory = ''): string[] => {
    const reads: string[] = [];
    const read = () => reads.push(directory) && readdirSync(at(directory), { withFileTypes: true });
    const entries = listing.remember(directory, read);
    return [...reads, ...entries.flatMap((one) => (one.isFile() ? one.name : walk(join(directory, one.name))))];
  };
  expect([walk(), walk()]).toEqual([['', 'a', 'a/b', 'node_modules'], ['node_modules']]);
  writeFileSync(at('a/b/new'), '');
  await found();
  expect(walk()).toEqual(['a/b', 'new', 'node_modules']);
});

test.runIf(process.platform === 'linux')('a burst that could have overflowed the queue counts as a loss', async () => {
  const { at, found, watcher, onLoss } = watched({}, 50);
  for (let count = 0; count < 100; count++) writeFileSync(at(`file-${count}`), '');
  writeFileSync(at('.env'), '');
  await watcher.drain();
  expect([watcher.hasLost, onLoss.mock.calls.length]).toEqual([true, 1]);
  expect(await found()).toEqual(['.env']);
  expect(watcher.hasLost).toBe(false);
});

test('a directory that cannot be watched is an error that names the limit', () => {
  const observe = () => {
    throw Object.assign(new Error('full'), { code: 'ENOSPC' });
  };
  const scan = () => new Listing(scratch(), RULES, observe).scan();
  expect(scan).toThrow(LeaError);
  expect(scan).toThrow(expect.objectContaining({ fix: expect.stringContaining('max_user_watches') }));
});
