import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { objectionTo } from '../../../src/guest/hook.ts';
import { NO_STOPS } from '../../../src/policy/stops.ts';
import { UNSUPERVISED } from '../../../src/protocol/policy.ts';
import { answerPath, questionsSchema } from '../../../src/protocol/questions.ts';
import { Tally } from '../../../src/protocol/tally.ts';
import { readReplaceable, writeStored } from '../../../src/system/files.ts';
import { scratch } from '../support/files.ts';
import { startProxy } from '../support/proxy.ts';

const RUN = '0123456789ab';

/** The real hook before a real proxy. */
async function setUp(parts = {}) {
  const workspace = scratch();
  const stops = { ...NO_STOPS };
  const commands = { ...UNSUPERVISED, autonomy: 'supervised', allow: ['default', 'touch'], workspace, ...parts };
  const proxy = await startProxy({ policy: { commands }, upstream: createServer(), stops });
  const { port } = proxy.server.address() as AddressInfo;
  const dial = () => connect({ host: '127.0.0.1', port, allowHalfOpen: true });
  const send = (text: string, patienceMs?: number) => objectionTo(Readable.from([text]), dial, RUN, patienceMs);
  const call = (tool_name: string, tool_input: object, patienceMs?: number) =>
    send(JSON.stringify({ tool_name, tool_input, cwd: workspace }), patienceMs);
  const waiting = () => readReplaceable(proxy.files.questions, questionsSchema)?.questions ?? [];
  const answer = async (approved: boolean, meanwhile = () => {}) => {
    await expect.poll(waiting).toHaveLength(1);
    meanwhile();
    writeStored(answerPath(proxy.files.control, waiting()[0].id), { version: 1, approved });
  };
  const bash = (command: string, patienceMs?: number) => call('Bash', { command }, patienceMs);
  return { ...proxy, workspace, stops, send, call, bash, answer, waiting };
}

test('a verdict is recorded once, without the arguments', async () => {
  const { bash, verdicts } = await setUp();

  expect(await bash('cat hunter2')).toBeUndefined();
  expect(await bash('cat /etc/hunter2')).toMatch(/\(rule: .+\)/);

  expect(verdicts).toMatchObject([true, false].map((allowed) => ({ type: 'command', run: RUN, allowed })));
  expect(JSON.stringify(verdicts)).not.toContain('hunter2');
});

test('links are followed for the proxy, even to what is not there yet', async () => {
  const { call, workspace } = await setUp();
  symlinkSync('/etc/not-there', join(workspace, 'out'));
  symlinkSync('loop', join(workspace, 'loop'));
  const patch = (line: string) =>
    call('apply_patch', { command: `*** Begin Patch\n*** Update File: a\n${line}\n*** End Patch` });

  expect(await call('Write', { file_path: join(workspace, 'new/file') })).toBeUndefined();
  expect(await call('Write', { file_path: join(workspace, 'out') })).toContain('rule:');
  expect(await call('Read', { file_path: join(workspace, 'loop') })).toContain('rule:');
  expect(await call('Glob', { pattern: '**/*.ts' })).toBeUndefined();
  expect(await call('Glob', { pattern: '/etc/*' })).toContain('rule:');
  expect(await patch('*** Move to: b')).toBeUndefined();
  expect(await patch('*** Move to: out')).toContain('rule:');
});

test('an unknown tool is refused, and one that stays in the conversation is not', async () => {
  const { call } = await setUp({ autonomy: 'read-only' });

  expect(await call('mcp__db__drop', {})).toContain('rule:');
  expect(await call('write_stdin', { chars: 'rm x\n' })).toContain('rule:');
  expect(await call('Bash', { command: ['ls'] })).toContain('rule:');
  expect(await call('TodoWrite', {})).toBeUndefined();
});

test('a medium risk waits for the user, and a stop that comes meanwhile counts', async () => {
  const { bash, answer, stops } = await setUp();
  const stop = () => void Object.assign(stops, { all: true });

  expect((await Promise.all([bash('touch a'), answer(true)]))[0]).toBeUndefined();
  expect((await Promise.all([bash('touch b'), answer(false)]))[0]).toContain('said no');
  expect(await bash(`touch ${'a '.repeat(2100)}`)).toMatch(/too (long|many)/);
  expect((await Promise.all([bash('touch c'), answer(true, stop)]))[0]).toContain('kill-all');
  expect(await bash('ls')).toContain('kill-all');
});

test('the user is shown the arguments of an unknown tool', async () => {
  const { call, answer, waiting } = await setUp();
  const look = () => expect(waiting()).toMatchObject([{ subject: 'mcp__db__query {"sql":"drop"}' }]);

  expect((await Promise.all([call('mcp__db__query', { sql: 'drop' }), answer(true, look)]))[0]).toBeUndefined();
});

test('the hourly limit counts acting commands of both sides, and forgets old ones', async () => {
  const { bash, files } = await setUp({ autonomy: 'full', maxPerHour: 2 });
  const host = new Tally(files, 'control');
  host.add(Date.now() - 3_700_000);
  expect(await bash('touch a')).toBeUndefined();
  expect(host.waitMs(2, Date.now())).toBe(0);
  host.add(Date.now());

  expect(await bash('touch b')).toContain('commands.maxPerHour is 2');
  expect(await bash('ls')).toBeUndefined();
});

test('the hook refuses bad input, and when it gets no answer', async () => {
  const { bash, send, server } = await setUp();

  expect(await send('{')).toContain('could not be judged');
  expect(await send('{}')).toContain('could not be judged');
  expect(await bash('touch a', 50)).toContain('did not answer');
  server.close();
  expect(await bash('ls')).toContain('could not be judged');
});
