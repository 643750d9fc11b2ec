import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import { register } from '../../../src/cli/commands/undo.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { sandboxFiles, sandboxId } from '../../../src/sandbox/identity.ts';
import { SnapshotStore } from '../../../src/workspace/snapshots/store.ts';
import { scratch } from '../support/files.ts';
import { SCOPE } from '../support/project.ts';

/** A workspace whose `.git` leads to `gitDirectory`, and whose file has changed since its snapshot. */
async function setUp(gitDirectory: string) {
  const home = scratch({ 'ws/.git': `gitdir: ${gitDirectory}`, 'ws/file': 'old', [`ws/${gitDirectory}/`]: '' });
  const workspace = join(home, 'ws');
  vi.stubEnv('HOME', home).stubEnv('LEA_HOME', join(home, 'lea'));
  const spies = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write').mockReturnValue(true));
  // An undo listens for signals for as long as its process lasts.
  const listening = vi.spyOn(process, 'once').mockReturnValue(process);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    for (const spy of [...spies, listening]) spy.mockRestore();
  });
  const store = new SnapshotStore(sandboxFiles(findPaths(process.env, '/'), sandboxId(workspace)).snapshots, workspace);
  await store.locked(async () =>
    store.close(store.add(await store.scan(SCOPE), { id: 'a1', before: 'run', program: 'pi' })),
  );
  writeFileSync(join(workspace, 'file'), 'changed');
  const undo = (...args: string[]) => {
    const program = new Command();
    register(program);
    return program.parseAsync(['undo', '--yes', '--to', 'a1', '--workspace', workspace, ...args], { from: 'user' });
  };
  return { undo, read: () => readFileSync(join(workspace, 'file'), 'utf8') };
}

test('where a snapshot has nothing of an outside git directory, --git puts the files back and fails with the way to do the rest', async () => {
  const { undo, read } = await setUp('../elsewhere.git');
  const failure = {
    message: expect.stringContaining('cannot be taken back'),
    fix: expect.stringContaining('git reset'),
  };
  await expect(undo('--git')).rejects.toMatchObject(failure);
  expect(read()).toBe('old');
  await expect(undo('--git')).rejects.toMatchObject(failure);
  await expect(undo()).resolves.toBeDefined();
});

test('--git succeeds where the git directory lies in the workspace', async () => {
  const { undo, read } = await setUp('.bare');
  await undo('--git');
  expect(read()).toBe('old');
});
