import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import type { LogEvent } from '../../../src/protocol/events.ts';
import { headPath, Journal, listSegments, segmentPath } from '../../../src/protocol/journal.ts';
import { scratch } from '../support/files.ts';

const event = (action: string): LogEvent => ({
  version: 1,
  time: 't',
  sandbox: 's',
  type: 'egress',
  actor: 'sandbox',
  action,
  result: 'allowed',
  rule: 'r',
});
const actions = (directory: string) =>
  listSegments(directory, 'events').map(
    (segment) => JSON.parse(readFileSync(segmentPath(directory, 'events', segment), 'utf8')).action,
  );

it('keeps only the newest segments', () => {
  const directory = scratch();
  const journal = new Journal(directory, 'events', { segmentBytes: 1, segments: 3 });
  for (const action of 'abcde') journal.append(event(action));
  journal.close();
  expect(actions(directory)).toEqual(['c', 'd', 'e']);
});

it('brings the head up to its lines within a moment, and when it closes', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const directory = scratch();
  const counted = () => JSON.parse(readFileSync(headPath(directory, 'events'), 'utf8')).seq;
  const journal = new Journal(directory, 'events');
  for (const action of 'ab') journal.append(event(action));
  vi.advanceTimersByTime(20);
  expect(counted()).toBe(2);
  journal.append(event('c'));
  journal.close();
  expect(counted()).toBe(3);
});

it('does not let a torn line swallow the next', () => {
  const directory = scratch();
  writeFileSync(segmentPath(directory, 'events', 1), '{"vers');
  const journal = new Journal(directory, 'events');
  journal.append(event('next'));
  journal.close();
  const lines = readdirSync(directory).flatMap((file) => readFileSync(join(directory, file), 'utf8').split('\n'));
  expect(JSON.parse(lines.find((line) => line.includes('next')))).toMatchObject(event('next'));
});
