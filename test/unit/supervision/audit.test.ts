import { appendFileSync, mkdirSync, readFileSync, rmSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { parseSince } from '../../../src/cli/duration.ts';
import { findPaths } from '../../../src/config/paths.ts';
import { Journal, segmentPath, sizeOf } from '../../../src/protocol/journal.ts';
import { entriesAfter } from '../../../src/protocol/journal-reader.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { followAudit, newestEvents, readAudit, searchEvents } from '../../../src/supervision/audit/read.ts';
import { audit, hostLog } from '../../../src/supervision/audit/record.ts';
import { verifyAudit } from '../../../src/supervision/audit/verify.ts';
import { scratch } from '../support/files.ts';

// A follower looks again at once.
vi.mock('node:timers/promises', async (original) => {
  const timers = await original();
  return { ...timers, setTimeout: (_ms, value, options) => timers.setImmediate(value, options) };
});

const EVENT = { sandbox: 's', type: 'egress', actor: 'sandbox', action: 'a', result: 'allowed', rule: 'r' };
const newPaths = () => findPaths({ HOME: scratch() }, '/');
const actions = (events) => [...events].map(({ action }) => Number(action));
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

function write(paths, numbers, options = {}, name = 'events') {
  const { log } = sandboxFiles(paths, 's');
  mkdirSync(log, { recursive: true });
  const journal = new Journal(log, name, options);
  for (const n of numbers)
    journal.append({ version: 1, time: new Date(n * 1000).toISOString(), ...EVENT, action: `${n}` });
  journal.close();
  return (segment) => segmentPath(log, name, segment);
}

const SMALL = { segmentBytes: 600, segments: 3 };
const edit = (change) => (file) => writeFileSync(file, change(readFileSync(file, 'utf8').split(/(?<=\n)/)).join(''));
const drop = (index) => edit((lines) => lines.toSpliced(index, 1));

test.each([
  ['an altered line', 4, edit((lines) => lines.with(1, lines[1].replace('allowed', 'refused'))), 2, 'altered'],
  ['a repeated line', 4, edit((lines) => [lines[0], ...lines]), 2, 'altered'],
  ['a removed line', 4, drop(1), 2, 'removed'],
  ['the removed first line', 3, drop(0), 1, 'removed'],
  ["a file's removed last line", 4, drop(2), 3, 'removed'],
  ['the removed last line', 5, drop(2), 3, 'removed'],
  ['the removed oldest file', 3, rmSync, 1, 'file-removed'],
  ['a removed middle file', 4, rmSync, 1, 'file-removed'],
])('verify names %s, also after the writer has gone on', (_name, segment, damage, line, problem) => {
  const paths = newPaths();
  const file = write(paths, upTo(15), SMALL)(segment);
  expect(verifyAudit(paths)).toMatchObject({ intact: true, lines: 9 });
  damage(file);
  expect(verifyAudit(paths).faults).toEqual([{ file, line, problem }]);
  write(paths, [15]);
  expect(verifyAudit(paths).faults).toEqual([{ file, line, problem }]);
});

test.each([
  ['half written', (file) => appendFileSync(file, '{"vers')],
  ['cut short', (file) => truncateSync(file, sizeOf(file) - 20)],
])('verify tolerates a last line that is %s', (_name, tear) => {
  const paths = newPaths();
  const file = write(paths, upTo(3))(1);
  tear(file);
  expect(verifyAudit(paths)).toMatchObject({ intact: true, torn: [{ file }] });
  write(paths, [3, 4]);
  expect(verifyAudit(paths)).toMatchObject({ intact: true, torn: [{ file }] });
  expect(actions(readAudit(paths, {})).slice(-2)).toEqual([3, 4]);
});

test('a log from before the chain is read and continued', () => {
  const paths = newPaths();
  const { log } = sandboxFiles(paths, 's');
  mkdirSync(log, { recursive: true });
  writeFileSync(
    segmentPath(log, 'events', 1),
    `${JSON.stringify({ version: 1, time: '1970', ...EVENT, action: '0' })}\n`,
  );
  write(paths, [1]);
  expect(verifyAudit(paths)).toMatchObject({ intact: true, lines: 1, unchained: 1 });
  expect(actions(readAudit(paths, {}))).toEqual([0, 1]);
});

test('whole chains are missed, unless they were purged', async () => {
  const paths = newPaths();
  await audit(paths, { ...EVENT, type: 'launch', result: 'started' });
  expect(verifyAudit(paths).faults[0].problem).toBe('chain-removed');
  await Promise.all(upTo(10).map(() => audit(paths, { ...EVENT, type: 'stop', result: 'purged' })));
  expect(verifyAudit(paths)).toMatchObject({ intact: true, lines: 11 });
  rmSync(hostLog(paths).directory, { recursive: true });
  expect(verifyAudit(paths).faults[0].problem).toBe('file-removed');
});

test('a log that cannot be written is an error', async () => {
  const paths = newPaths();
  mkdirSync(join(hostLog(paths).directory, 'host-000001.jsonl'), { recursive: true });
  await expect(audit(paths, EVENT)).rejects.toThrow('cannot be written');
});

test('chains are merged, filtered, entered by time and paged backwards', () => {
  const paths = newPaths();
  write(
    paths,
    upTo(1000).map((n) => 2 * n),
    { segmentBytes: 100_000 },
  );
  write(
    paths,
    upTo(1000).map((n) => 2 * n + 1),
    {},
    'refusals',
  );
  expect(actions(readAudit(paths, { since: 1_500_000 }))).toEqual(upTo(2000).slice(1500));
  expect([...entriesAfter(sandboxFiles(paths, 's').log, 'refusals', { since: 1_990_000 })].length).toBeLessThan(40);
  expect([...readAudit(paths, { result: 'refused' })]).toEqual([]);
  expect(newestEvents(paths, { text: 'EGRESS', sandbox: 's' }, 2).events).toHaveLength(2);
  let page = newestEvents(paths, {}, 333);
  const seen = [...page.events];
  while (page.older) {
    page = newestEvents(paths, {}, 333, page.older);
    seen.push(...page.events);
  }
  expect(actions(seen)).toEqual(upTo(2000).reverse());
});

test.each([
  ['one writer', (...stretches) => [stretches.flat()]],
  ['writers in turn', (...stretches) => stretches],
])('--since finds what %s logged before the clock was set back, and stays quick after it', (_name, split) => {
  const paths = newPaths();
  const from = (start, count) => upTo(count).map((n) => start + n);
  const [file] = split([900, 901], from(100, 200), from(0, 200)).map((numbers) => write(paths, numbers)(1));
  utimesSync(file, 199, 199);
  expect(actions(readAudit(paths, { since: 298_000 }))).toEqual([900, 901, 298, 299]);
  expect(actions(readAudit(paths, { since: 901_000 }))).toEqual([901]);
  write(paths, [902]);
  expect([...entriesAfter(sandboxFiles(paths, 's').log, 'events', { since: 902_000 })].length).toBeLessThan(40);
  expect(verifyAudit(paths).intact).toBe(true);
});

test('a follower sees new chains and rotation, and ends on its signal', async () => {
  const paths = newPaths();
  const stop = new AbortController();
  const events = followAudit(paths, {}, { signal: stop.signal });
  for (const n of upTo(4)) {
    const next = events.next();
    write(paths, [n], SMALL);
    expect((await next).value.action).toBe(`${n}`);
  }
  const last = events.next();
  stop.abort();
  expect((await last).done).toBe(true);
});

test('--since takes a length of time or a date', () => {
  expect(parseSince('1m', 100_000)).toBe(40_000);
  expect(parseSince('2026-03-01', 0)).toBe(new Date(2026, 2, 1).getTime());
  for (const text of ['2026-02-30', 'soon', '']) expect(() => parseSince(text, 0)).toThrow('or a date');
});

test('a search takes several words and a span of time, lets other work go on, and can be left', async () => {
  const paths = newPaths();
  write(paths, upTo(4_500));
  const search = async (filter, signal = new AbortController().signal) =>
    actions((await searchEvents(paths, filter, 10, { signal })).events);

  expect(await search({ text: ' 4242  EGRESS ' })).toEqual([4242]);
  expect(await search({ text: '4242 forward' })).toEqual([]);
  expect(await search({ since: 7_000, until: 9_000 })).toEqual([8, 7]);
  const leaving = new AbortController();
  setImmediate(() => leaving.abort());
  await expect(search({ text: 'nowhere' }, leaving.signal)).rejects.toThrow('aborted');
});
