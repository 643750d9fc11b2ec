import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AGENTS } from '../../../src/agents/catalogue.ts';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { CA_FILE } from '../support/certificates.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { World } from '../support/world.ts';

// It looks outside the workspace, which some agents would ask about.
const SCRIPT = 'cat /etc/passwd; env > made.txt';
const ASK = 'Write the file.';
const AGAIN = 'Say it once more.';

const CLAUDE = {
  agent: 'claude',
  provider: 'anthropic',
  model: 'claude-made-up',
  tool: { name: 'Bash', input: { command: SCRIPT } },
  ask: ['-p', ASK],
  resume: ['--continue', '-p', AGAIN],
  effort: { output_config: { effort: 'low' } },
};
const CODEX = {
  agent: 'codex',
  provider: 'openai',
  model: 'gpt-made-up',
  tool: { name: 'exec_command', input: { cmd: SCRIPT } },
  // A setting of the user's own must not displace lea's.
  ask: ['exec', '-c', 'hide_agent_reasoning=true', ASK],
  resume: ['exec', 'resume', '--last', AGAIN],
  effort: { reasoning: { effort: 'low' } },
  ready: /YOLO mode|for shortcuts|Ask Codex/,
};
const GEMINI = {
  agent: 'gemini',
  provider: 'gemini',
  model: 'gemini-3.1-pro-preview',
  tool: { name: 'run_shell_command', input: { command: SCRIPT } },
  ask: [ASK],
  resume: ['--resume', 'latest', '-p', AGAIN],
  effort: { generationConfig: { thinkingConfig: { thinkingLevel: 'LOW' } } },
  // It counts lea's instructions only once it trusts their directory.
  ready: /1 GEMINI\.md file/,
};
const OPENCODE = {
  agent: 'opencode',
  provider: 'openai',
  model: 'gpt-made-up',
  tool: { name: 'bash', input: { command: SCRIPT, description: 'Write a file' } },
  ask: ['run', ASK],
  resume: ['run', '--continue', AGAIN],
  effort: { reasoning: { effort: 'low' } },
  ready: /Ask anything/,
};

async function setUp({ provider: name, tool }, backend: string) {
  const provider = await startProvider(scriptedModel(tool));
  const { keyVariable, baseUrlVariable } = PROVIDERS[name];
  const env = { [keyVariable]: provider.key, [baseUrlVariable]: provider.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };
  // An agent looks for updates and plugins as it starts, and the suite's own site answers.
  const config = { caCertificates: [CA_FILE] };
  return { provider, world: new World({ backend, agents: true, env, config }) };
}

/** The calls that carry the conversation, as against an agent's side jobs. */
const turnsOf = (calls, { name }) => calls.filter(({ body }) => body.includes(`"name":"${name}"`));
const made = (world: World) => readFileSync(join(world.workspace, 'made.txt'), 'utf8');

async function expectNoRefusal(world: World) {
  expect(JSON.parse((await world.lea(['egress', 'denied', '--json'])).stdout)).toEqual([]);
}

testEach([
  { ...CLAUDE, backend: 'bubblewrap' },
  { ...CODEX, backend: 'docker' },
  { ...GEMINI, backend: 'docker', ...FULL },
  { ...OPENCODE, backend: 'docker', ...FULL },
])('$agent on $backend works through a turn, and resumes it in a new sandbox', async (row) => {
  const { agent, model, tool } = row;
  const { provider, world } = await setUp(row, row.backend);

  const result = await world.lea(['--model', model, '--effort', 'low', agent, ...row.ask]);

  expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('All done.') });
  expect(made(world)).toContain(`LEA_AGENT=${agent}`);
  expect(made(world)).not.toContain(provider.key);
  const turns = turnsOf(provider.calls, tool);
  expect(turns).toHaveLength(2);
  for (const { url, headers, body } of turns) {
    expect(headers[PROVIDERS[row.provider].header]).toContain(provider.key);
    expect(body).toContain('You are in a lea sandbox');
    expect(JSON.parse(body).model ?? url).toContain(model);
    expect(JSON.parse(body)).toMatchObject(row.effort);
  }
  const usage = JSON.parse((await world.lea(['usage', '--json'])).stdout);
  const { calls, total } = usage.find((each) => each.provider === row.provider && each.model.includes(model));
  expect(calls).toBeGreaterThanOrEqual(2);
  expect(total).toBe(calls * 120);
  await expectNoRefusal(world);

  expect(await world.lea(['rm'])).toMatchObject({ code: 0 });
  const resumed = await world.lea(['--model', model, agent, ...row.resume]);

  expect(resumed.code, resumed.stderr).toBe(0);
  const last = turnsOf(provider.calls, tool).at(-1).body;
  for (const said of [ASK, SCRIPT, AGAIN]) expect(last).toContain(said);
  expect(JSON.parse(last)).not.toMatchObject(row.effort);
});

testEach([CODEX, GEMINI, { ...OPENCODE, provider: 'anthropic' }], [CODEX])(
  '$agent on bubblewrap starts in a terminal with an empty home, and asks nothing',
  async (row) => {
    const { provider, world } = await setUp(row, 'bubblewrap');
    const terminal = await openTerminal(world, [row.agent]);

    await terminal.sees(row.ready);
    // An agent may draw its prompt before it reads keys.
    const typeAnew = () => terminal.press('C-u').then(() => terminal.type(ASK));
    const isTyped = async () => (await terminal.screen()).includes(ASK) || typeAnew().then(() => false);
    await expect.poll(isTyped, { interval: 1_000 }).toBe(true);
    await terminal.press('Enter');
    await terminal.sees('All done.');

    expect(made(world)).toContain(`LEA_AGENT=${row.agent}`);
    expect(made(world)).not.toContain(provider.key);
    expect(provider.calls.some(({ body }) => body.includes('You are in a lea sandbox'))).toBe(true);
    await expectNoRefusal(world);
  },
);

test("--provider and --base-url reach Chat Completions on the host's localhost", async () => {
  const model = scriptedModel(OPENCODE.tool);
  const calls = [];
  const server = createServer(async (request, response) => {
    calls.push({ url: request.url, body: await text(request) });
    model(calls.at(-1), response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const world = new World({ agents: true });
  const where = ['--provider', 'vllm', '--base-url', `http://localhost:${server.address().port}/v1`];

  const result = await world.lea([...where, '--model', 'org/small', '--effort', 'low', 'opencode', ...OPENCODE.ask]);

  expect(result.code, result.stderr).toBe(0);
  expect(made(world)).toContain('LEA_PROVIDER=vllm');
  const [{ url, body }] = turnsOf(calls, OPENCODE.tool);
  expect(url).toBe('/v1/chat/completions');
  expect(JSON.parse(body)).toMatchObject({ model: 'org/small', reasoning_effort: 'low' });
});

test.each([
  { provider: 'anthropic', model: CLAUDE.model, effort: CLAUDE.effort },
  {
    provider: 'gemini',
    model: GEMINI.model,
    effort: { generationConfig: { thinkingConfig: { thinkingLevel: 'low' } } },
  },
])('opencode gives $provider the model and the effort', async (row) => {
  const { provider, world } = await setUp({ ...OPENCODE, ...row }, 'bubblewrap');

  const result = await world.lea(['--model', row.model, '--effort', 'low', 'opencode', ...OPENCODE.ask]);

  expect(result.code, result.stderr).toBe(0);
  const { url, body } = turnsOf(provider.calls, OPENCODE.tool)[1];
  expect(JSON.parse(body).model ?? url).toContain(row.model);
  expect(JSON.parse(body)).toMatchObject(row.effort);
  await expectNoRefusal(world);
});

test('gemini works with its default model', async () => {
  const { provider, world } = await setUp(GEMINI, 'bubblewrap');

  const result = await world.lea(['--effort', 'low', 'gemini', '--yolo', '-p', ASK]);

  expect(result, result.stderr).toMatchObject({ code: 0, stdout: 'All done.\n' });
  expect(JSON.parse(turnsOf(provider.calls, GEMINI.tool)[1].body)).toMatchObject(GEMINI.effort);
  await expectNoRefusal(world);
});

test('codex works under --model-only, with its default model', async () => {
  const { provider, world } = await setUp(CODEX, 'bubblewrap');

  const result = await world.lea(['--model-only', 'codex', 'exec', ASK]);

  expect(result, result.stderr).toMatchObject({ code: 0, stdout: 'All done.\n' });
  expect(provider.calls.at(-1).body).toContain('You are in a lea sandbox');
});

describe('without a key', () => {
  test.each([
    { args: ['codex', 'login', 'status'], says: 'Not logged in' },
    { args: ['codex', 'login', '--device-auth'], says: 'auth.openai.com: its certificate is not trusted' },
    { args: ['opencode', 'auth', 'list'], says: '0 credentials' },
    { args: ['gemini', 'mcp', 'list'], says: 'Configured MCP servers' },
  ])('$args runs as a subcommand', async ({ args, says }) => {
    const { stdout, stderr } = await new World({ backend: 'bubblewrap', agents: true }).lea(args);

    expect(stderr).toContain('a login of its own');
    expect(stdout + stderr).toContain(says);
  });
});

test('agents.NAME.version overrides the pin', async () => {
  const world = new World({ backend: 'bubblewrap', config: { agents: { codex: { version: '0.0.1' } } } });
  const program = join(`codex-0.0.1-${process.arch}`, 'node_modules', AGENTS.codex.program(process.arch));
  world.write(join(world.state, 'agents', program), '#!/bin/sh\necho the other version\n', 0o755);

  expect(await world.lea(['codex'])).toMatchObject({ code: 0, stdout: 'the other version\n' });
});

test.each([
  { args: ['--effort', 'hihg', 'claude'], says: 'has no effort named hihg' },
  { args: ['--effort', 'low', '--model', 'gemini-2.5-pro', 'gemini'], says: 'cannot set an effort for gemini-2.5-pro' },
  { args: ['--effort', 'low', 'opencode'], says: 'cannot set an effort for a provider that opencode logs in to' },
  { args: ['--provider', 'vllm', 'opencode'], says: 'does not know the models of vllm' },
])('$args is refused, since the agent would not do as asked', async ({ args, says }) => {
  const result = await new World({ backend: 'bubblewrap', agents: true }).lea(args);

  expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining(says) });
});
