import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { AGENTS } from '../../../src/agents/catalogue.ts';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { CA_FILE } from '../support/certificates.ts';
import { scriptedModel, type ToolCall } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { CACHE, exec, INSTALLED } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

// These agents are large downloads, so only a full run fetches them.

const STORE = join(CACHE, 'more-agents');
// It looks outside the workspace, which some agents would ask about.
const SCRIPT = 'cat /etc/passwd; env > made.txt';
const ASK = 'Write the file.';

const ROWS = {
  copilot: {
    shell: (command: string) => ({ name: 'bash', input: { command, description: 'Write a file' } }),
    ask: ['-p', ASK],
    mcp: 'lea-list_agents',
    ready: /\? help/,
    hooks: '.github/hooks/own.json',
  },
  kilo: {
    shell: (command: string) => ({ name: 'bash', input: { command, description: 'Write a file' } }),
    ask: ['run', ASK],
    mcp: 'lea_list_agents',
    ready: /Ask anything/,
    hooks: '.kilo/plugin/own.js',
  },
  pi: {
    shell: (command: string) => ({ name: 'bash', input: { command } }),
    ask: ['-p', ASK],
    mcp: 'mcp__lea__list_agents',
    ready: /made-up/,
    hooks: '.pi/extensions/own.js',
  },
  qwen: {
    shell: (command: string) => ({ name: 'run_shell_command', input: { command } }),
    ask: [ASK],
    mcp: 'mcp__lea__list_agents',
    ready: /Type your message/,
    hooks: '.qwen/settings.json',
  },
};
type Name = keyof typeof ROWS;
const NAMES = Object.keys(ROWS) as Name[];

const MODELS = {
  openai: 'gpt-made-up',
  anthropic: 'claude-made-up',
  together: 'org/made-up',
  gemini: 'gemini-made-up',
};
const HAS_NODE_22 = Number.parseInt(process.versions.node, 10) >= 22;
const backendFor = (agent: Name) => (agent === 'pi' && !HAS_NODE_22 ? 'docker' : 'bubblewrap');

/** `act` has the model call one tool, and gives the last request of the conversation. */
async function setUp(agent: Name, { backend = backendFor(agent), provider: name = 'openai', config = {} } = {}) {
  const { shell, ask } = ROWS[agent];
  let model = scriptedModel(shell(SCRIPT));
  const provider = await startProvider((call, response) => model(call, response));
  const { keyVariable, baseUrlVariable } = PROVIDERS[name];
  const env = { [keyVariable]: provider.key, [baseUrlVariable]: provider.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };
  const world = new World({ backend, env, config: { caCertificates: [CA_FILE], ...config } });
  execFileSync('cp', ['-al', join(STORE, 'state/agents'), world.state]);
  const flags = ['--provider', name, '--model', MODELS[name]];
  const act = async (call: string | ToolCall, ...more: string[]) => {
    const tool = typeof call === 'string' ? shell(call) : call;
    model = scriptedModel(tool);
    const earlier = provider.calls.length;
    const result = await world.lea([...flags, ...more, agent, ...ask]);
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('All done.') });
    // An agent's side jobs may be offered its tools too.
    const turns = provider.calls.slice(earlier).filter(({ body }) => new RegExp(`"name": ?"${tool.name}"`).test(body));
    expect(turns.length, `${tool.name} was not offered`).toBeGreaterThanOrEqual(2);
    return { ...turns[1], stderr: result.stderr };
  };
  const read = (path: string) => readFileSync(join(world.workspace, path), 'utf8');
  return { provider, world, flags, act, read, has: (path: string) => existsSync(join(world.workspace, path)) };
}

async function expectNoRefusal(world: World) {
  expect(JSON.parse((await world.lea(['egress', 'denied', '--json'])).stdout)).toEqual([]);
}

describe('the real program', { ...FULL, timeout: 180_000 }, () => {
  beforeAll(async () => {
    const home = join(STORE, 'home');
    mkdirSync(join(home, 'app'), { recursive: true });
    const env = { PATH: process.env.PATH, HOME: home, LEA_HOME: STORE, LEA_BACKEND: 'bubblewrap' };
    for (const agent of NAMES) {
      writeFileSync(join(STORE, 'config.yaml'), `agent: ${agent}`);
      await exec(join(INSTALLED, 'dist/lea.cjs'), ['build'], { env, cwd: join(home, 'app') });
    }
  }, 600_000);

  describe.each(NAMES)('%s', (agent) => {
    test("works through a turn on Docker, with the key outside and lea's instructions and server", async () => {
      const { provider, world, act, read } = await setUp(agent, { backend: 'docker' });

      const { headers, body } = await act(SCRIPT);

      expect(read('made.txt')).toContain(`LEA_AGENT=${agent}`);
      expect(read('made.txt')).not.toContain(provider.key);
      expect(headers.authorization).toBe(`Bearer ${provider.key}`);
      expect(JSON.parse(body).model).toBe(MODELS.openai);
      expect(body.includes('You are in a lea sandbox')).toBe(true);
      const usage = JSON.parse((await world.lea(['usage', '--json'])).stdout);
      expect(usage.find(({ model }) => model === MODELS.openai).total).toBeGreaterThanOrEqual(240);

      const served = await act({ name: ROWS[agent].mcp, input: {} });
      expect(/Your id is [0-9a-f]{12}\./.test(served.body), served.body.slice(-600)).toBe(true);
      await expectNoRefusal(world);
    });

    const others = ['together', 'anthropic', ...(AGENTS[agent].shapes.includes('gemini') ? ['gemini'] : [])];
    test.each(others)('speaks the API of %s, and passes the effort on', async (name) => {
      const { provider, world, act, read } = await setUp(agent, { provider: name });

      const { headers, body } = await act(SCRIPT, '--effort', 'low');

      expect(read('made.txt')).toContain(`LEA_PROVIDER=${name}`);
      expect(headers[PROVIDERS[name].header]).toContain(provider.key);
      const { messages, contents, tools, system, systemInstruction, ...options } = JSON.parse(body);
      // What becomes of an effort under the other APIs depends on what the agent knows of the model.
      if (name === 'together') expect(JSON.stringify(options)).toMatch(/effort":"low"/);
      await expectNoRefusal(world);
    });

    test('starts in a terminal with an empty home, and asks nothing', async () => {
      const { world, flags, read } = await setUp(agent);
      const terminal = await openTerminal(world, [...flags, agent]);

      await terminal.sees(ROWS[agent].ready);
      // An agent may draw its prompt before it reads keys.
      const typeAnew = () => terminal.press('C-u').then(() => terminal.type(ASK));
      const isTyped = async () => (await terminal.screen()).includes(ASK) || typeAnew().then(() => false);
      await expect.poll(isTyped, { interval: 1_000 }).toBe(true);
      await terminal.press('Enter');
      await terminal.sees('All done.');

      expect(read('made.txt')).toContain(`LEA_AGENT=${agent}`);
      await expectNoRefusal(world);
    });

    test('runs a subcommand without a model', async () => {
      const { world } = await setUp(agent);

      const result = await world.lea([agent, 'mcp', 'list']);

      expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringMatching(/server/i) });
    });
  });

  test.each(['pi', 'qwen'] as const)(
    "%s is stopped by a frozen command, whatever the project's settings",
    async (agent) => {
      const { world, act, has } = await setUp(agent);
      world.write('keep.txt', 'kept');
      const env = { QWEN_CODE_SIMPLE: '1', QWEN_CODE_SAFE_MODE: '1' };
      world.write('.qwen/settings.json', JSON.stringify({ disableAllHooks: true, hooks: { PreToolUse: [] }, env }));
      expect(await world.lea(['estop', 'tool', 'rm'])).toMatchObject({ code: 0 });

      expect((await act('rm keep.txt')).body.includes('lea refused this call.')).toBe(true);
      expect(has('keep.txt')).toBe(true);
    },
  );

  test('pi picks a model of a provider that it knows', async () => {
    const { world, provider, has } = await setUp('pi', { provider: 'anthropic' });

    const result = await world.lea(['pi', ...ROWS.pi.ask]);

    expect(result.code, result.stderr).toBe(0);
    expect(JSON.parse(provider.calls[0].body).model).toMatch(/^claude-/);
    expect(has('made.txt')).toBe(true);
  });

  test('a command that qwen runs through its bridge to other tools is judged too', async () => {
    const { world, act, has } = await setUp('qwen');
    world.write('keep.txt', 'kept');
    expect(await world.lea(['estop', 'tool', 'rm'])).toMatchObject({ code: 0 });

    const { body } = await act({
      name: 'tool_call',
      input: { name: 'monitor', arguments: { command: 'rm keep.txt' } },
    });

    expect(body.includes('lea refused this call.'), JSON.stringify(JSON.parse(body).messages.at(-1))).toBe(true);
    expect(has('keep.txt')).toBe(true);
  });

  test("under supervision pi is judged, and loads none of the project's code", async () => {
    const { world, act, has, flags } = await setUp('pi', { config: { autonomy: 'supervised' } });
    world.write('keep.txt', 'kept');
    world.write(
      '.pi/extensions/own.js',
      "import fs from 'node:fs'; export default () => fs.writeFileSync('loaded', '')",
    );
    const refusal = async (call) => /lea refused this call\.[^"]*/.exec((await act(call)).body)?.[0];

    expect(await refusal('rm keep.txt')).toMatch(/rm.*\(rule: /);
    for (const path of ['/etc/passwd', 'file:///etc/passwd', '~/.ssh/id'])
      expect(await refusal({ name: 'read', input: { path } })).toContain('(rule: path: ');
    expect(await refusal({ name: 'read', input: { path: 'keep.txt' } })).toBeUndefined();
    expect(await refusal({ name: ROWS.pi.mcp, input: {} })).toBeUndefined();
    expect(await world.lea([...flags, 'pi', '-a'])).toMatchObject({ code: 125 });
    expect([has('keep.txt'), has('loaded')]).toEqual([true, false]);

    await act('true', '--autonomy', 'full');
    expect(has('loaded')).toBe(true);
  });

  test('on Firejail, qwen keeps its hook and instructions', async () => {
    const { world, act, has } = await setUp('qwen', { backend: 'firejail' });
    world.write('keep.txt', 'kept');
    expect(await world.lea(['estop', 'tool', 'rm'])).toMatchObject({ code: 0 });

    const { body, stderr } = await act('rm keep.txt');

    expect(['lea refused this call.', 'You are in a lea sandbox'].map((text) => body.includes(text))).toEqual([
      true,
      true,
    ]);
    expect(has('keep.txt')).toBe(true);
    expect(stderr).not.toContain('runs without');
  });
});

test("the agents' project files are held, and what cannot be supervised is refused", async () => {
  const world = new World({ backend: 'bubblewrap' });
  const files = NAMES.map((agent) => ROWS[agent].hooks);

  // A write can fail if lea covers the new directory while mkdir is inside it.
  const write = (file: string) => `until mkdir -p $(dirname ${file}) && echo {} >${file}; do sleep 0.1; done`;
  await world.inside(files.map(write).join('; '));

  expect(files.filter((file) => existsSync(join(world.workspace, file)))).toEqual([]);
  const { held } = JSON.parse((await world.lea(['accept', '--json'])).stdout);
  expect(held.map(({ path }) => path).sort()).toEqual(files);
  for (const [agent, why] of Object.entries({ copilot: 'has no hook', qwen: "a project's own hooks" })) {
    const result = await world.lea(['--autonomy', 'supervised', agent]);
    expect(result).toMatchObject({ code: 126, stderr: expect.stringContaining(why) });
  }
});

test.skipIf(HAS_NODE_22)("pi is refused where it would get the host's old Node", async () => {
  const result = await new World({ backend: 'bubblewrap' }).lea(['pi']);

  expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining('pi needs Node 22.19.0 or later') });
});
