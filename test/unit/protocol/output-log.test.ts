import * as fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import { KEPT_OUTPUT_BYTES, OutputLog, readOutput } from '../../../src/protocol/output-log.ts';
import { fuzzAsync } from '../fuzz/support.ts';
import { scratch } from '../support/files.ts';

vi.mock('node:fs', async (original) => {
  const real = await original<typeof fs>();
  return { ...real, openSync: vi.fn(real.openSync), writeFileSync: vi.fn(real.writeFileSync) };
});
afterEach(() => void vi.resetAllMocks());

const MIB = 2 ** 20;
const say = (log: OutputLog, text: string) => log.append('stdout', Buffer.from(text));
const full = () => {
  throw Object.assign(new Error('no space'), { code: 'ENOSPC' });
};

async function all(output: ReturnType<typeof readOutput>) {
  const items = [];
  for await (const item of output) items.push(item);
  return items;
}

const wordsOf = async (output) => (await all(output)).map((item) => (item.skipped ? '…' : `${item.bytes}`));
const sizeOf = (items) => items.reduce((sum, item) => sum + (item.bytes?.length ?? 0), 0);

it('keeps the streams apart and in order, in private files', async () => {
  const record = fc.record({ stream: fc.constantFrom('stdout', 'stderr'), bytes: fc.uint8Array({ minLength: 1 }) });
  await fuzzAsync(
    fc.array(record),
    async (records) => {
      const directory = join(scratch(), 'run');
      const log = new OutputLog(directory);
      const written = records.map(({ stream, bytes }) => ({ stream, bytes: Buffer.from(bytes) }));
      for (const { stream, bytes } of written) log.append(stream, bytes);
      expect(await all(readOutput(directory))).toEqual(written);
      log.close();
      expect(fs.statSync(join(directory, 'output-0.v1')).mode & 0o777).toBe(0o600);
    },
    0.2,
  );
});

it('keeps the latest output, and says that there was more', async () => {
  const directory = scratch();
  const log = new OutputLog(directory);
  log.append('stdout', Buffer.alloc(2 * KEPT_OUTPUT_BYTES + MIB));
  say(log, 'last');
  log.close();
  const items = await all(readOutput(directory));
  expect([items[0], `${items.at(-1).bytes}`]).toMatchObject([{ skipped: true }, 'last']);
  expect(sizeOf(items)).toBeGreaterThanOrEqual(KEPT_OUTPUT_BYTES);
  expect(sizeOf(items)).toBeLessThanOrEqual(2 * KEPT_OUTPUT_BYTES);
});

it.each([
  [10, 0],
  [30, 1],
])('follows %i MiB to the end, with %i gaps', async (size, gaps) => {
  const directory = scratch();
  const log = new OutputLog(directory);
  let isOver = false;
  const output = readOutput(directory, { isOver: () => isOver });
  const first = output.next();
  say(log, 'first');
  expect(`${(await first).value.bytes}`).toBe('first');
  log.append('stderr', Buffer.alloc(size * MIB));
  say(log, 'last');
  log.close();
  isOver = true;
  const items = await all(output);
  expect([items.filter((item) => item.skipped).length, `${items.at(-1).bytes}`]).toEqual([gaps, 'last']);
  expect(sizeOf(items) === size * MIB + 4).toBe(gaps === 0);
});

it('stops following when it is told to', async () => {
  const stop = new AbortController();
  const items = all(readOutput(scratch(), { isOver: () => false, signal: stop.signal }));
  stop.abort();
  expect(await items).toEqual([]);
});

it.each([1, 4, 6])('reads up to a record that lacks %i bytes', async (missing) => {
  const directory = scratch();
  const log = new OutputLog(directory);
  for (const word of ['kept', 'torn']) say(log, word);
  log.close();
  fs.truncateSync(join(directory, 'output-0.v1'), 14 - missing);
  expect(await wordsOf(readOutput(directory))).toEqual(['kept', '…']);
});

it.each([true, false])('tells of what a full disk lost; new files can be made: %s', async (canCreate) => {
  const directory = scratch();
  const log = new OutputLog(directory);
  say(log, 'before');
  vi.mocked(fs.writeFileSync).mockImplementation(full);
  if (!canCreate) vi.mocked(fs.openSync).mockImplementation(full);
  for (let count = 0; count < 9; count++) say(log, 'lost');
  vi.resetAllMocks();
  expect(await wordsOf(readOutput(directory))).toEqual(['before', '…']);
  say(log, 'after');
  log.close();
  expect(await wordsOf(readOutput(directory))).toEqual(['before', '…', 'after']);
  expect(fs.readdirSync(directory)).toHaveLength(2);
});

it('does without a directory', async () => {
  const directory = join(scratch({ file: '' }), 'file/run');
  const log = new OutputLog(directory);
  say(log, 'lost');
  log.close();
  expect(await all(readOutput(directory))).toEqual([]);
});
