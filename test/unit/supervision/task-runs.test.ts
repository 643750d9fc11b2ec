import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { isFull, takeTicket } from '../../../src/supervision/tasks/queue.ts';
import { stateOf } from '../../../src/supervision/tasks/state.ts';
import { scratch } from '../support/files.ts';

const going = (id: string, stage: string) => ({ run: { id, isAgent: id === 'agent' }, stage });
const failed = { run: 'old', exitCode: 2 };

it.each([
  [{ runs: [] }, 'new', null, null],
  [{ runs: [], last: { run: 'old', exitCode: 0 } }, 'done', 'old', 0],
  [{ runs: [], last: failed }, 'failed', 'old', 2],
  [{ runs: [going('new', 'queued')], last: failed }, 'queued', 'new', null],
  [{ runs: [going('test', 'working'), going('shell', 'waiting')] }, 'working', 'test', null],
  [{ runs: [going('agent', 'waiting'), going('server', 'working')] }, 'waiting', 'agent', null],
])('tells the state of %j', (activity, state, run, exitCode) => {
  expect(stateOf(activity, false)).toEqual({ state, run, exitCode });
});

it('takes a task with a question for waiting', () => {
  expect(stateOf({ runs: [going('agent', 'working')] }, true).state).toBe('waiting');
});

it('gives turns in the order of coming, and none to the dead', async () => {
  const paths = { state: scratch() };
  const tickets = [await takeTicket(paths), await takeTicket(paths), await takeTicket(paths)];
  symlinkSync(`${process.pid} another`, join(paths.state, 'queue/4'));
  tickets.push(await takeTicket(paths));
  expect(tickets.map((ticket) => ticket.hasTurn(2))).toEqual([true, true, false, false]);
  tickets.shift().giveBack();
  expect(tickets.map((ticket) => ticket.hasTurn(2))).toEqual([true, true, false]);
  expect([tickets[2].hasTurn(3), isFull(paths, 1)]).toEqual([true, false]);
});
