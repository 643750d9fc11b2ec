import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { sandboxFiles, sandboxId } from '../../../src/sandbox/identity.ts';
import { taskState } from '../../../src/supervision/tasks/state.ts';
import { lockHolder } from '../../../src/system/lock.ts';
import { CA_FILE } from '../support/certificates.ts';
import { addDesktop } from '../support/desktop.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { openHostShell } from '../support/terminal.ts';
import { describeEach, FULL } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const UNTIL_GO = 'until [ -e go ]; do sleep 0.1; done';

const filesOf = (world: World, task: string) => sandboxFiles(world, sandboxId(world.workspace, task));
const stateOf = (world: World, task: string) => taskState(filesOf(world, task));
const runsOf = async (world: World) => JSON.parse((await world.lea(['ps', '--all', '--json'])).stdout);
const inTask = (task: string, script: string, ...flags: string[]) => [
  ...['run', '--task', task, ...flags],
  ...['bash', '-c', script],
];

async function detach(world: World, args: string[]): Promise<string> {
  const result = await world.lea(['--detach', ...args]);
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringMatching(/^[0-9a-f]{12}\n$/) });
  return result.stdout.trim();
}

describeEach([...BACKENDS, CLUSTER.backend], ['bubblewrap'])('on %s', (backend) => {
  test("a task's run outlives its client, but not a SIGTERM", async () => {
    const world = new World({ backend });
    const ended = await world.occupy(['--task', 'a']);
    ended.child.kill('SIGTERM');
    expect((await ended.done).code).toBe(143);
    expect(stateOf(world, 'a')).toMatchObject({ state: 'failed', exitCode: 143 });

    const killed = world.start(inTask('a', 'echo before; cat; echo after >&2'));
    await expect.poll(killed.stdout).toBe('before\n');
    killed.child.kill('SIGKILL');
    await expect.poll(() => stateOf(world, 'a').state).toBe('done');
    const { run } = stateOf(world, 'a');
    // There is no desktop.
    const told = `lea: in ${world.workspace}, bash of task a is done (exit 0); see: lea diff --task a\n`;
    expect(await world.lea(['wait', run])).toMatchObject({ code: 0, stderr: told });
    expect(await world.lea(['logs', '--task', 'a'])).toMatchObject({ stdout: 'before\n', stderr: 'after\n' });
    expect(await runsOf(world)).toMatchObject([{ id: run, task: 'a', detached: true, exitCode: 0 }]);
  });

  test("a task's shell outlives its terminal, and the desktop hears when it waits and ends", async () => {
    const world = new World({ backend });
    const shown = addDesktop(world);
    const terminal = await openHostShell(world);
    await terminal.enter('lea --task a shell');
    await expect.poll(() => stateOf(world, 'a').state).toBe('working');
    await terminal.enter(`echo $((6 * 7)); ${UNTIL_GO}`);
    await terminal.sees(/^42/m);
    await terminal.close();
    await expect.poll(() => runsOf(world)).toMatchObject([{ state: 'running', detached: true }]);
    const { run } = stateOf(world, 'a');
    await world.lea(inTask('a', 'touch go'));
    await expect.poll(shown).toBe(`lea: shell of task a waits for you: lea attach ${run}\n${world.workspace}\n`);
    expect(stateOf(world, 'a')).toEqual({ state: 'waiting', run, exitCode: null });

    const failing = await detach(world, inTask('a', 'exit 3'));
    expect(await world.lea(['wait', failing])).toMatchObject({ code: 3, stderr: '' });
    expect(shown()).toContain(`lea: bash of task a failed (exit 3): lea logs ${failing}\n`);
    expect((await world.lea(['logs', run])).stdout).toMatch(/^42/m);
  });

  test('tasks take turns in the order in which they came', async ({ skip }) => {
    skip(backend === CLUSTER.backend, 'the cluster does the scheduling, and lea has no queue for it');
    const world = new World({ backend, config: { tasks: { parallel: 1 } } });
    await detach(world, inTask('a', UNTIL_GO));
    const second = await detach(world, inTask('b', 'echo second; sleep 600'));
    const third = world.start(inTask('c', 'echo third'));
    await expect.poll(third.stderr).toContain('queued, since another task is working');
    third.child.kill('SIGHUP');
    const following = world.start(['logs', '-f', second]);
    const queued = { state: 'running', queued: true, detached: true };
    await expect
      .poll(() => runsOf(world))
      .toMatchObject([{ task: 'c', ...queued }, { task: 'b', ...queued }, { queued: false }]);
    expect((await world.lea(['logs'])).stderr).toContain('Several tasks could be meant: a, b, c.');
    expect((await world.lea(['ls'])).stdout).toMatch(/stopped +bash \(queued\) +\w+ +b /);

    // A task that is working takes another run at once.
    expect((await world.lea(inTask('a', 'touch go'))).code).toBe(0);
    await expect.poll(following.stdout).toBe('second\n');
    await expect.poll(() => lockHolder(filesOf(world, 'a').monitorLock)).toBeUndefined();
    expect(['a', 'b', 'c'].map((task) => stateOf(world, task).state)).toEqual(['done', 'working', 'queued']);

    const waiting = world.start(['wait', stateOf(world, 'c').run]);
    process.kill(lockHolder(filesOf(world, 'b').monitorLock), 'SIGKILL');
    expect((await waiting.done).code).toBe(0);
    expect(stateOf(world, 'b')).toEqual({ state: 'failed', run: second, exitCode: 137 });
    expect((await world.lea(['logs', '--task', 'c'])).stdout).toBe('third\n');
  });

  test('a queued run can be given up or cancelled, and says why it did not start', async ({ skip }) => {
    skip(backend === CLUSTER.backend, 'the cluster does the scheduling, and lea has no queue for it');
    const world = new World({ backend, config: { tasks: { parallel: 1 } } });
    await detach(world, inTask('a', 'sleep 600'));
    const interrupted = world.start(inTask('b', 'true'));
    const mount = world.mkdir(join(world.home, 'data'));
    const queue = (task: string, ...flags: string[]) => detach(world, inTask(task, 'sleep 600', ...flags));
    const [killed, stopped, failing] = await Promise.all([queue('b'), queue('c'), queue('d', '--mount', mount)]);
    await expect.poll(interrupted.stderr).toContain('queued');
    interrupted.child.kill('SIGINT');
    expect((await interrupted.done).signal).toBe('SIGINT');
    expect((await world.lea(['kill', killed])).code).toBe(0);
    expect((await world.lea(['stop', '--task', 'c'])).stdout).toBe(`Stopped ${filesOf(world, 'c').id}.\n`);

    await world.onHost(`rmdir ${mount}`);
    await world.lea(['stop', '--task', 'a']);
    expect((await world.lea(['wait', failing])).code).toBe(125);
    expect((await world.lea(['logs', failing])).stderr).toContain(mount);

    await queue('a');
    const last = await queue('b');
    await world.lea(['estop']);
    const codes = Object.fromEntries((await runsOf(world)).map(({ id, exitCode }) => [id, exitCode]));
    expect([codes[killed], codes[stopped], codes[last]]).toEqual([137, 137, 137]);
    expect(Object.keys(codes)).toHaveLength(6);
  });
});

const AGENTS = [
  { agent: 'claude', provider: 'anthropic', tool: 'Bash', field: 'command', headless: '-p' },
  { agent: 'codex', provider: 'openai', tool: 'exec_command', field: 'cmd', headless: 'exec' },
];

test.each(AGENTS)('$agent works while its model thinks, and then waits', FULL, async (row) => {
  const model = scriptedModel({ name: row.tool, input: { [row.field]: 'true' } });
  let answer = () => {};
  const answered = new Promise<void>((resolve) => {
    answer = resolve;
  });
  const isWork = ({ body }) => body.includes('Do the');
  const provider = await startProvider(async (call, response) => {
    if (isWork(call)) await answered;
    model(call, response);
  });
  const { keyVariable, baseUrlVariable } = PROVIDERS[row.provider];
  const env = { [keyVariable]: provider.key, [baseUrlVariable]: provider.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };
  const world = new World({ backend: 'bubblewrap', agents: true, env, config: { caCertificates: [CA_FILE] } });
  const shown = addDesktop(world);
  const isAsked = (text: string) => () => provider.calls.some(({ body }) => body.includes(text));
  await detach(world, ['--task', 'busy', row.agent, 'Do the work.']);
  await expect.poll(isAsked('Do the work.'), { timeout: 40_000 }).toBe(true);
  await detach(world, ['--task', 'silent', row.agent, row.headless, 'Do the rest.']);
  await expect.poll(isAsked('Do the rest.'), { timeout: 40_000 }).toBe(true);

  // By the time that this one has been found waiting, the others would have been too.
  await detach(world, ['--task', 'idle', row.agent]);
  await expect.poll(() => stateOf(world, 'idle').state, { timeout: 40_000 }).toBe('waiting');
  expect([stateOf(world, 'busy').state, stateOf(world, 'silent').state, shown()]).toEqual(['working', 'working', '']);

  answer();
  await expect.poll(shown, { timeout: 40_000 }).toContain(`${row.agent} of task busy waits for you`);
  await expect.poll(shown).toContain(`${row.agent} of task silent is done (exit 0): lea diff --task silent`);
  expect(shown()).not.toContain('idle');
});
