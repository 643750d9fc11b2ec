import { appendFileSync, linkSync, mkdirSync, readFileSync, renameSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { Guard } from '../../../src/monitor/guard.ts';
import { LinkWatch } from '../../../src/monitor/links.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { writeStored } from '../../../src/system/files.ts';
import { scratch } from '../support/files.ts';

const INJECTED = 'ws/node_modules/.pnpm/a@file+packages+a';

/** A guard with no guest. What a run would write, the test writes. */
function setUp(content: Record<string, string>, readOnly: string[] = []) {
  const home = scratch({ outside: 'mine', 'ws/': '', ...content });
  const at = (path: string) => join(home, path);
  const workspace = at('ws');
  const env = { HOME: home, LEA_HOME: at('lea') };
  const caller = { env, paths: findPaths(env, home), report: { note() {}, warn() {} } };
  const files = sandboxFiles(caller.paths, 'ws');
  mkdirSync(files.directory, { recursive: true });
  const backend = { name: 'bubblewrap', endpoint: '' };
  writeStored(files.record, { version: 1, place: { workspace }, backend, overrides: { variables: {}, flags: {} } });
  const mounts = ['ws', ...readOnly].map((path) => ({ source: at(path), target: at(path), writable: path === 'ws' }));
  const launch = { files, plan: { mounts }, view: { workspace, hide: ['.env'], hold: [], private: [] } };
  const guard = new Guard(files);
  onTestFinished(() => guard.close());
  let isOpen = false;
  const enter = async () => {
    await guard.survey(caller, launch, backend);
    if (!isOpen) await guard.open(caller, launch);
    isOpen = true;
    await guard.enter('run');
  };
  const link = (from: string, ...names: string[]) => {
    for (const name of names) linkSync(at(from), at(name));
  };
  const count = (path: string) => statSync(at(path)).nlink;
  return { at, guard, enter, link, count, read: (path: string) => readFileSync(at(path), 'utf8') };
}

test('a run cannot write to a file outside through a hard link, whose names inside stay one file', async () => {
  const { at, guard, enter, link, read } = setUp({ 'ws/a/b/': '', [`${INJECTED}/`]: '' });
  const names = ['ws/one', 'ws/a/b/two', `${INJECTED}/three`];
  link('outside', ...names);
  await enter();
  appendFileSync(at('ws/one'), ', changed');
  expect(['outside', ...names].map(read)).toEqual(['mine', ...names.map(() => 'mine, changed')]);
  expect((await guard.leave('run')).join()).toContain('lea put a copy in the place of one, a/b/two');
});

test("links within the workspace, git's objects and what no run can write stay as they are", async () => {
  const content = { 'ws/a/b/own': 'x', 'ws/.git/objects/': '', 'ws/data/': '', [`${INJECTED}/`]: '', secret: 'x' };
  const { guard, enter, link, count } = setUp(content, ['ws/data']);
  link('ws/a/b/own', 'ws/twin', `${INJECTED}/own`);
  link('outside', 'ws/.git/objects/pack', 'ws/data/set');
  link('secret', 'ws/.env');
  await enter();
  expect(['ws/twin', 'outside', 'secret'].map(count)).toEqual([3, 3, 2]);
  expect(await guard.leave('run')).toEqual([]);
});

test('a link that comes into a warm sandbox is parted too, between runs or during one', async () => {
  const { at, guard, enter, link, count } = setUp({ 'moved/deep/': '' });
  await enter();
  await guard.leave('run');
  link('outside', 'moved/deep/one');
  renameSync(at('moved'), at('ws/moved'));
  await enter();
  expect(count('outside')).toBe(1);
  link('outside', 'ws/two');
  await vi.waitFor(() => expect(count('outside')).toBe(1), 10_000);
});

test('a launch is refused for as long as the links hold too much to copy', async () => {
  const { at, enter, link } = setUp({});
  truncateSync(at('outside'), 2 * 1024 ** 3 + 1);
  link('outside', 'ws/large');
  await expect(enter()).rejects.toThrow('through large: these hard links hold more than the 2 GiB');
  await expect(enter()).rejects.toThrow('through large');
});

test('the other name of a new link is sought no farther than it lies', async () => {
  const { at, link } = setUp({ 'ws/target/deps/app': 'x', 'ws/src/deep/': '' });
  link('ws/target/deps/app', 'ws/target/app');
  const skips = vi.fn((_path: string) => false);
  const links = new LinkWatch({ workspace: at('ws'), skips, isInstalled: () => false, isBusy: () => false });
  links.touch(['target/app']);
  expect(await links.separate()).toEqual([]);
  expect(skips.mock.calls.flat().filter((path) => !path.startsWith('target'))).toEqual([]);
});
