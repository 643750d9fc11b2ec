import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { promptArgument } from '../../../src/agents/arguments.ts';
import { AGENTS } from '../../../src/agents/catalogue.ts';
import { suggestName } from '../../../src/policy/task-words.ts';
import { OutputLog, OutputTail } from '../../../src/protocol/output-log.ts';
import { sandboxId } from '../../../src/sandbox/identity.ts';
import { recordLaunch } from '../../../src/sandbox/record.ts';
import { describeLaunch } from '../../../src/sandbox/resolve.ts';
import { findTarget } from '../../../src/sandbox/target.ts';
import { writeActivity } from '../../../src/supervision/tasks/activity.ts';
import { inOrder, inPlace } from '../../../src/web/page/task-order.ts';
import { TaskBoard } from '../../../src/web/tasks/board.ts';
import { lastLines } from '../../../src/web/tasks/last-lines.ts';
import { isCountDue } from '../../../src/web/tasks/recount.ts';
import { startTask } from '../../../src/web/tasks/start.ts';
import { choiceOf, knownWorkspaces } from '../../../src/web/tasks/workspaces.ts';
import { scratch } from '../support/files.ts';
import { userWith } from '../support/tasks.ts';

test.each([
  ['claude', 'Fix the login', 'Fix the login'],
  ['claude', '--settings {}', ' --settings {}'],
  ['codex', 'logout', ' logout'],
  ['pi', '@notes.txt is wrong', ' @notes.txt is wrong'],
  ['gemini', 'Fix it\n--now', '--prompt-interactive=Fix it\n--now'],
  ['opencode', '-h', '--prompt= -h'],
])('%s gets the prompt %j as one argument', (agent, prompt, argument) => {
  expect(promptArgument(AGENTS[agent], prompt)).toBe(argument);
});

test.each([
  ['Fix the café’s login redirect', [], 'fix-cafes-login'],
  ['Fix login', ['fix-login', 'fix-login-2'], 'fix-login-3'],
  ['修正', [], 'task'],
])('%j suggests a free name', (prompt, taken, name) => {
  expect(suggestName(prompt, taken)).toBe(name);
});

test('the last lines are plain, and follow a log from one file to the next', () => {
  const directory = scratch();
  const [log, tail] = [new OutputLog(directory), new OutputTail(directory)];
  expect(tail.readIfGrown()).toBeUndefined();
  log.append('stdout', Buffer.from('first\n'));
  expect(lastLines(tail.readIfGrown())).toEqual(['first']);
  expect(tail.readIfGrown()).toBeUndefined();

  log.append('stdout', Buffer.alloc(5 * 2 ** 20, 'again\n'));
  log.append('stderr', Buffer.from('\n\x1b]52;c;aGk=\x07\x1b[31mred\n────\nlast'));
  log.close();

  expect(lastLines(tail.readIfGrown())).toEqual(['again', 'ag', 'red', 'last']);
});

test.each([
  ['at rest', {}, { now: 9e9 }, false],
  ['after a change', {}, { stamp: 'other' }, true],
  ['while it works', {}, { isWorking: true }, true],
  ['while it works on a cluster', {}, { isWorking: true, isOnCluster: true }, false],
  ['while it works, after a slow count', { tookMs: 1_000 }, { isWorking: true }, false],
  ['long after a failure', { isUnwatched: true }, { now: 9e9 }, true],
])('whether a count is due %s', (_, last, situation, isDue) => {
  const now = { stamp: 'same', now: 6_000, isWorking: false, isOnCluster: false, ...situation };
  expect(isCountDue({ stamp: 'same', at: 0, tookMs: 100, isUnwatched: false, ...last }, now)).toBe(isDue);
});

test('tasks that need the user come first, and held rows keep their places', () => {
  const row = (sandbox: string, state: string, more = {}) => ({ sandbox, state, created: '', held: [], ...more });
  const rows = [row('a', 'done'), row('b', 'working'), row('c', 'done', { held: ['.envrc'] }), row('d', 'waiting')];

  expect(inOrder(rows).map(({ sandbox }) => sandbox)).toEqual(['d', 'c', 'b', 'a']);
  expect(inPlace([row('z', 'done'), row('b', 'queued')], [rows[3], rows[1]])).toEqual([
    row('z', 'done'),
    rows[1],
    rows[3],
  ]);
});

test('a task is counted once for all tabs, and a damaged one spoils only its own row', async () => {
  const { caller, start } = userWith('touch a');
  const [, two] = [await start('one'), await start('two')];
  writeFileSync(join(two.task.directory, 'origin.json'), '{');
  const changes = { files: 1, added: 1, removed: 0, conflicts: [] };
  const count = vi.fn(async () => ({ changes, paths: ['a'] }));
  const board = new TaskBoard(caller, count);

  await Promise.all([board.look(), board.look()]);

  await expect
    .poll(() => board.look(), { timeout: 10_000 })
    .toMatchObject([
      { name: 'one', state: 'new', changes, isCounted: true, tokens: 0, problem: undefined },
      { name: 'two', problem: { fix: expect.stringContaining('lea drop two') } },
    ]);
  expect(count).toHaveBeenCalledTimes(2);
});

function userWhoLaunched() {
  const user = userWith('echo "{agent: codex}" >../other.yaml');
  const config = join(user.home, 'other.yaml');
  const launch = describeLaunch(user.caller, findTarget(user.caller, { config }));
  mkdirSync(launch.files.directory, { recursive: true });
  recordLaunch(launch);
  const wanted = { workspace: sandboxId(user.workspace), agent: 'claude', model: '', name: 'one', prompt: 'Go on' };
  return { ...user, config, attempt: (more = {}) => startTask(user.caller, { ...wanted, place: 'here', ...more }) };
}

test("the form offers what the workspace's settings file says, or names that file's fault", () => {
  const { caller, config } = userWhoLaunched();
  const [known] = knownWorkspaces(caller.paths);

  expect(choiceOf(caller, known).agents[0].name).toBe('codex');
  expect(choiceOf(caller, known).places).toEqual(['here']);
  writeFileSync(config, 'kubernetes: {registry: registry.example.com/team}');
  expect(choiceOf(caller, known).places).toEqual(['here', 'cluster']);
  writeFileSync(config, 'agent: [');
  expect(choiceOf(caller, known).problem.cause).toContain('other.yaml');
});

test('a start is refused unless its workspace, name, agent, prompt and place are sound', async () => {
  const { workspace, home, attempt, start } = userWhoLaunched();
  writeActivity((await start('old')).target.files, { runs: [], last: { run: 'abcd', exitCode: 0 } });

  for (const [more, cause] of [
    [{ workspace }, 'does not know that workspace'],
    [{ name: '../up' }, 'cannot be the name of a task'],
    [{ name: 'old' }, 'already has a task named old'],
    [{ agent: 'sh' }, 'no agent named sh'],
    [{ model: '--bare' }, 'cannot be the name of a model'],
    [{ prompt: ' \n' }, 'is empty'],
    [{ prompt: 'a\0b' }, 'NUL'],
    [{ prompt: 'x'.repeat(40_001) }, 'over 40,000 characters'],
    [{ place: 'cluster' }, 'No cluster is configured'],
  ])
    await expect(attempt(more)).rejects.toThrow(cause);
  renameSync(workspace, join(home, 'moved'));
  symlinkSync('moved', workspace);
  await expect(attempt()).rejects.toThrow('leads to another directory');
});
