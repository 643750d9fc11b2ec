import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { findPaths } from '../../../src/config/paths.ts';
import { TaskRuns } from '../../../src/monitor/task-runs.ts';
import { describeState } from '../../../src/policy/task-words.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { isFull, takeTicket } from '../../../src/supervision/tasks/queue.ts';
import { stateOf, taskState } from '../../../src/supervision/tasks/state.ts';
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

it.each([
  [137, true, 'failed (emergency stop)'],
  [137, false, 'failed (137)'],
  [2, true, 'failed (2)'],
])('a task whose run ends with %i, while an emergency stop is %s, reads %s', async (code, all, words) => {
  const files = sandboxFiles(findPaths({ HOME: scratch() }, '/'), 'task');
  const runs = new TaskRuns({ files });
  runs.add({ id: 'a1', program: 'sh', started: new Date().toISOString() });
  await runs.end('a1', code, { all });
  expect(describeState(taskState(files))).toBe(words);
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
