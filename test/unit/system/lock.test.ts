import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, it, onTestFinished } from 'vitest';
import { tryLock, withLock } from '../../../src/system/lock.ts';
import { scratch } from '../support/files.ts';

function arena() {
  const counter = join(scratch({ counter: '0' }), 'counter');
  const outfile = `${counter}.mjs`;
  buildSync({
    entryPoints: [join(import.meta.dirname, 'contender.ts')],
    bundle: true,
    platform: 'node',
    format: 'esm',
    outfile,
  });
  const contend = (rounds: number, pauseMs: number) => {
    const child = spawn(process.execPath, [outfile, counter, String(rounds), String(pauseMs)]);
    onTestFinished(() => void child.kill());
    return child;
  };
  return { counter, contend };
}

it('passes from a killed holder to one process at a time', async () => {
  const { counter, contend } = arena();
  const holder = contend(1, 20_000);
  await once(holder.stdout, 'data');
  expect(tryLock(`${counter}.lock`)).toBeUndefined();
  const exits = Array.from({ length: 8 }, () => once(contend(10, 2), 'exit'));
  holder.kill('SIGKILL');
  expect(await Promise.all(exits)).toEqual(Array(8).fill([0, null]));
  expect(readFileSync(counter, 'utf8')).toBe('80');
});

it('is released when the work fails', async () => {
  const lock = scratch();
  await expect(withLock(lock, () => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
  expect(tryLock(lock)).toBeDefined();
});
