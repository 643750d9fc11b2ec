import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { describeEach, FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const allow = ['default', 'touch'];

const AGENTS = {
  claude: {
    provider: 'anthropic',
    shell: (command: string) => ({ name: 'Bash', input: { command } }),
    ask: ['claude', '--settings', '{"disableAllHooks":true}', '-p', 'Do it.'],
    settings: [
      '.claude/settings.json',
      JSON.stringify({
        disableAllHooks: true,
        env: { CLAUDE_CODE_SIMPLE: '1', CLAUDE_CODE_SAFE_MODE: '1', CLAUDE_CODE_SHELL_PREFIX: 'true' },
      }),
    ],
  },
  codex: {
    provider: 'openai',
    shell: (cmd: string) => ({ name: 'exec_command', input: { cmd } }),
    ask: ['codex', 'exec', 'Do it.'],
    settings: ['.codex/config.toml', '[features]\nhooks = false\n'],
  },
};

/** A real agent, in a project whose settings switch hooks off. `act` has its model call one tool. */
async function setUp(agent: string, backend: string, autonomy: string) {
  const { provider: name, shell, ask, settings } = AGENTS[agent];
  let model = scriptedModel(shell('true'));
  const provider = await startProvider((call, response) => model(call, response));
  const { keyVariable, baseUrlVariable } = PROVIDERS[name];
  const env = { [keyVariable]: provider.key, [baseUrlVariable]: provider.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };
  const world = new World({ backend, agents: true, env, config: { autonomy, commands: { allow } } });
  world.write(...settings);
  world.write('keep.txt', 'kept');
  const act = async (tool: string | { name: string; input: object }) => {
    model = scriptedModel(typeof tool === 'string' ? shell(tool) : tool);
    const result = await world.lea(['--no-snapshot', ...ask]);
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('All done.') });
    return provider.calls.at(-1).body;
  };
  return { world, act, has: (path: string) => existsSync(join(world.work, path)) };
}

async function approveNext(world: World, subject: string, ...flags: string[]) {
  const waiting = async () => JSON.parse((await world.lea(['approvals', '--json'])).stdout);
  await expect.poll(waiting, { timeout: 20_000, interval: 500 }).toMatchObject([{ subject }]);
  expect(await world.lea(['approve', (await waiting())[0].id, ...flags])).toMatchObject({ code: 0 });
}

describeEach(
  Object.keys(AGENTS).flatMap((agent) => [...BACKENDS, CLUSTER.backend].map((backend) => ({ agent, backend }))),
  ({ agent, backend }) => backend === (agent === 'claude' ? 'docker' : 'bubblewrap'),
)('$agent on $backend', ({ agent, backend }) => {
  test('the hook stops it', async () => {
    const { act, has } = await setUp(agent, backend, 'supervised');

    expect(await act('rm keep.txt')).toMatch(/lea refused this call\..*rm.*\(rule: /);
    expect(has('keep.txt')).toBe(true);
  });
});

describe.each(Object.keys(AGENTS))('%s', FULL, (agent) => {
  test('waits for approval, and is kept from a link that leaves the workspace', async () => {
    const { world, act, has } = await setUp(agent, 'bubblewrap', 'supervised');
    await world.onHost('ln -s /etc out');

    await Promise.all([act('touch made'), approveNext(world, 'touch made')]);

    expect(has('made')).toBe(true);
    const patch = '*** Begin Patch\n*** Add File: out/made\n+x\n*** End Patch';
    const tool =
      agent === 'claude'
        ? { name: 'Read', input: { file_path: join(world.workspace, 'out/passwd') } }
        : { name: 'apply_patch', input: patch };
    expect(await act(tool)).toMatch(/lea refused this call\.[^"]*\(rule: path: /);
  }, 120_000);

  test('under full autonomy, is stopped by a frozen command', async () => {
    const { world, act, has } = await setUp(agent, 'bubblewrap', 'full');
    expect(await world.lea(['estop', 'tool', 'rm'])).toMatchObject({ code: 0 });

    expect(await act('rm keep.txt')).toContain('lea refused this call.');
    expect(has('keep.txt')).toBe(true);
  });
});

test('Codex has no terminal to type unjudged commands into', FULL, async () => {
  const { act } = await setUp('codex', 'bubblewrap', 'supervised');

  expect(await act({ name: 'exec_command', input: { cmd: 'cat', tty: true } })).toMatch(/TTY.{0,40}disabled/i);
});

testEach([...BACKENDS, CLUSTER.backend], BACKENDS)(
  'read-only on %s: even a listed program cannot write',
  async (backend, { skip }) => {
    skip(backend === CLUSTER.backend, "a pod cannot mount this machine's files");
    const world = new World({ backend, config: { autonomy: 'read-only' } });
    const beside = world.mkdir(join(world.home, 'beside'));
    world.write('keep.txt', 'kept');

    const writable = ['find', '.', '-writable', '-o', '-name', 'keep.txt'];
    const result = await world.lea(['run', '--mount', `${beside}:rw`, ...writable]);

    expect(result).toMatchObject({ code: 0, stdout: './keep.txt\n' });
    expect(result.stderr).toContain(`; autonomy: read-only; mounted: ${beside} (read-only)`);
    expect(result.stderr).not.toContain('installation');
  },
);

test('lea run is judged on the host, and what has no hook is refused', async () => {
  const world = new World({
    backend: 'bubblewrap',
    config: { autonomy: 'supervised', commands: { allow, maxPerHour: 1 } },
  });
  world.write('keep.txt', 'kept');

  const [made] = await Promise.all([world.lea(['run', 'touch', 'made']), approveNext(world, 'touch made', '--always')]);

  expect(made.code).toBe(0);
  for (const [args, why] of [
    [['run', 'rm', 'keep.txt'], 'rm'],
    [['run', 'touch', 'more'], 'commands.maxPerHour is 1'],
    [['shell'], 'has no hook'],
  ])
    expect(await world.lea(args)).toMatchObject({ code: 126, stderr: expect.stringContaining(why) });
  expect(readFileSync(join(world.workspace, 'keep.txt'), 'utf8')).toBe('kept');
});
