import { chownSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { stringify as toml } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { AGENTS } from '../../../src/agents/catalogue.ts';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { CA_FILE } from '../support/certificates.ts';
import { openEditor } from '../support/editor.ts';
import { scriptedModel } from '../support/models.ts';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const read = (world: World, name: string) => readFileSync(join(world.workspace, name), 'utf8');
const json = async (world: World, ...args: string[]) => JSON.parse((await world.lea([...args, '--json'])).stdout);

describe('with an agent that does as the prompt says', () => {
  function setUp() {
    const world = new World({ backend: 'bubblewrap' });
    const { pinned, program } = AGENTS.gemini;
    const path = join(world.state, `agents/gemini-${pinned}-${process.arch}/node_modules`, program(process.arch));
    world.write(path, readFileSync(join(import.meta.dirname, '../support/acp-agent.cjs')));
    return world;
  }

  async function converse(world: World, flags: string[] = [], session = {}) {
    const editor = openEditor(world, [...flags, 'gemini']);
    const greeting = await editor.initialize();
    await editor.open(session);
    return { ...editor, greeting, run: (script: string, ...more: object[]) => editor.prompt('one', script, ...more) };
  }

  test('nothing that it asks for reaches the host, and no secret of the editor reaches it', async () => {
    const world = setUp();
    const secret = madeUpKey();
    const outside = world.write(join(world.home, 'notes.txt'), secret);
    symlinkSync(outside, join(world.workspace, 'link.txt'));
    symlinkSync(join(world.home, 'missing'), join(world.workspace, 'dangling.txt'));
    const mcpServers = [{ name: 'db', command: 'db', args: [], env: [{ name: 'TOKEN', value: secret }] }];
    const editor = await converse(world, [], { mcpServers });
    const paths = [outside, ...['link.txt', 'dangling.txt', 'a.ts'].map((name) => join(world.workspace, name))];

    await editor.run(
      `const paths = ${JSON.stringify(paths)};
      await ask('fs/read_text_file', { path: paths[0] });
      await ask('fs/write_text_file', { path: paths[0], content: 'x' });
      await ask('terminal/create', { command: 'true' });
      await ask('elicitation/create', { mode: 'url', message: 'Go', elicitationId: 'e', url: 'https://site.example' });
      await ask('session/request_permission', { toolCall: { toolCallId: 't' }, options: [{ optionId: 'yes', name: 'Yes', kind: 'allow_once' }] });
      console.log('not JSON');
      update({ sessionUpdate: 'tool_call', toolCallId: 't', title: 'Edit', locations: paths.map((path) => ({ path })),
        content: [{ type: 'diff', path: paths[0], newText: 'x' }] });`,
      { type: 'resource', resource: { uri: `file://${paths[1]}`, text: secret } },
    );
    await editor.run('');

    expect(editor.greeting).toEqual({ protocolVersion: 1, agentCapabilities: { loadSession: true }, authMethods: [] });
    expect(editor.asked).toEqual(['session/request_permission']);
    expect(editor.updates.find(({ toolCallId }) => toolCallId)).toMatchObject({
      locations: [{ path: paths[3] }],
      content: [{ path: `/dev/null${outside}` }],
    });
    expect(editor.said()).toMatch(/lea: sandbox .*MCP servers are left out.*refused the agent's terminal\/create/s);
    const heard = read(world, 'heard.jsonl');
    expect(heard).not.toContain(secret);
    expect(heard).toContain('"optionId":"yes"');
    expect(heard.match(/"error"/g)).toHaveLength(4);
    const { code, stdout } = await editor.quit();
    expect(code).toBe(0);
    for (const line of stdout.trimEnd().split('\n')) expect(JSON.parse(line).jsonrpc).toBe('2.0');
  });

  test('an editor that quits ends a run that will not go, whose report and snapshot are kept', async () => {
    const world = setUp();
    const editor = await converse(world);
    await editor.run(`process.on('SIGTERM', () => {});
      setInterval(() => {}, 1000);
      fs.writeFileSync('package.json', '{"scripts":{"postinstall":"true"}}');`);

    expect(await editor.quit()).toMatchObject({ code: 0 });

    const next = await world.lea(['ps', '--json']);
    expect(JSON.parse(next.stdout)).toEqual([]);
    expect(next.stderr).toMatch(/from gemini .*package\.json/s);
    expect(await world.lea(['undo', '--yes'])).toMatchObject({ code: 0 });
    expect(existsSync(join(world.workspace, 'package.json'))).toBe(false);
  });

  test('a session opens in the workspace by any path, and nowhere else', async () => {
    const world = setUp();
    symlinkSync(world.workspace, join(world.home, 'alias'));
    const editor = openEditor(world, ['--workspace', world.workspace, 'gemini'], { cwd: '/' });
    await editor.initialize();

    await expect(editor.open({ cwd: world.home })).rejects.toThrow(/is outside .*--workspace/);
    await editor.open({ cwd: join(world.home, 'alias') });

    expect(read(world, 'heard.jsonl').match(/"cwd":"[^"]*"/g)).toEqual([`"cwd":"${world.workspace}"`]);
  });

  test.each([
    { args: ['nobody'], error: /no agent named nobody.*lea agents/s },
    { args: ['pi'], error: /lea pi|needs Node/ },
    { args: ['--provider', 'gemini', 'gemini'], error: /needs a key for gemini.*lea key set/s },
    { args: ['gemini'], cwd: '/', error: /--workspace/ },
    { args: ['gemini', '--task', 'fix'], error: /Put it before gemini/ },
    { args: ['--workspace', '~/none', 'gemini'], error: /home\/none/ },
  ])('the editor is told why $args does not start', async ({ args, cwd, error }) => {
    const editor = openEditor(setUp(), args, { cwd });

    await expect(editor.initialize()).rejects.toThrow(error);
    await expect(editor.open()).rejects.toThrow(error);
    expect(await editor.quit()).toMatchObject({ code: 125 });
  });

  test.each([
    { script: 'process.exit(3)', error: /gemini exited with 3/, code: 3 },
    { script: `for (let i = 0; i < 80; i++) process.stdout.write('x'.repeat(1 << 20))`, error: /32 MiB/, code: 125 },
  ])('the editor is told when the run ends with $error', FULL, async ({ script, error, code }) => {
    const editor = await converse(setUp());

    await expect(editor.run(script)).rejects.toThrow(error);
    expect(await editor.lea.done).toMatchObject({ code });
  });

  test.each(['SIGTERM', 'SIGKILL'])('%s to lea ends the run of a task', FULL, async (signal) => {
    const world = setUp();
    const editor = await converse(world, ['--task', 'fix']);
    await editor.run(`fs.writeFileSync('made.txt', 'made'); setInterval(() => {}, 1000);`);

    editor.lea.child.kill(signal);

    await expect.poll(() => json(world, 'ps')).toEqual([]);
    expect(existsSync(join(world.workspace, 'made.txt'))).toBe(false);
    expect(await world.lea(['apply', 'fix', '--yes'])).toMatchObject({ code: 0 });
    expect(read(world, 'made.txt')).toBe('made');
  });
});

describe('with a real agent', () => {
  const SCRIPT = 'cat /etc/passwd; env > made.txt';
  const CLAUDE = { agent: 'claude', provider: 'anthropic', tool: { name: 'Bash', input: { command: SCRIPT } } };
  const CODEX = { agent: 'codex', provider: 'openai', tool: { name: 'exec_command', input: { cmd: SCRIPT } } };
  const GEMINI = {
    agent: 'gemini',
    provider: 'gemini',
    tool: { name: 'run_shell_command', input: { command: SCRIPT } },
  };
  const OPENCODE = {
    agent: 'opencode',
    provider: 'openai',
    tool: { name: 'bash', input: { command: SCRIPT, description: 'Write a file' } },
  };

  /** The suite does not keep these, so each test downloads its own. */
  const MORE = [
    { ...OPENCODE, agent: 'copilot' },
    { ...OPENCODE, agent: 'kilo' },
    { ...GEMINI, agent: 'qwen', provider: 'openai' },
  ].map((row) => ({ ...row, backend: 'bubblewrap' }));

  async function converse(
    { agent, provider: name, tool, backend },
    flags: string[] = [],
    prepare?: (world: World) => void,
  ) {
    const provider = await startProvider(scriptedModel(tool));
    const { keyVariable, baseUrlVariable } = PROVIDERS[name];
    const env = {
      [keyVariable]: provider.key,
      [baseUrlVariable]: provider.url,
      LEA_INTERNAL_HOSTS: 'llm.corp.example',
    };
    const world = new World({ backend, agents: true, env, config: { caCertificates: [CA_FILE] } });
    // For the adapter. What is in the store is linked to the suite's own, and stays root's.
    chownSync(join(world.state, 'agents'), world.user.uid, world.user.gid);
    prepare?.(world);
    const model = agent === 'gemini' ? 'gemini-3.1-pro-preview' : 'made-up';
    const start = async () => {
      const editor = openEditor(world, ['--model', model, ...flags, agent]);
      await editor.initialize().catch((error) => expect.fail(`${error.message}\n${editor.lea.stderr()}`));
      return editor;
    };
    const editor = await start();
    const { sessionId } = await editor.open();
    const answer = await editor.prompt(sessionId, 'Write the file.');
    const turns = provider.calls.filter(({ body }) => body.includes(`"name":"${tool.name}"`));
    return { world, provider, model, editor, start, sessionId, answer, turns };
  }

  const everywhere = [CLAUDE, CODEX, GEMINI, OPENCODE].flatMap((row) =>
    ['bubblewrap', 'docker'].map((backend) => ({ ...row, backend })),
  );

  testEach(
    [...everywhere, ...MORE, { ...CLAUDE, backend: 'firejail' }],
    ({ agent, backend }) => agent === 'codex' && backend === 'docker',
  )('$agent on $backend works through a turn unasked, and loads it in the next run', async (row) => {
    const { world, provider, model, editor, start, sessionId, answer, turns } = await converse(row);

    expect(answer).toEqual({ stopReason: 'end_turn' });
    expect(editor.said()).toContain('All done.');
    expect(editor.asked).toEqual([]);
    expect(JSON.stringify(editor.updates)).toContain('root:x:0');
    expect(read(world, 'made.txt')).toContain(`LEA_AGENT=${row.agent}`);
    expect(read(world, 'made.txt')).not.toContain(provider.key);
    expect(turns).toHaveLength(2);
    for (const { url, headers, body } of turns) {
      expect(headers[PROVIDERS[row.provider].header]).toContain(provider.key);
      expect(body).toContain('You are in a lea sandbox');
      expect(body).toContain('list_agents');
      expect(JSON.parse(body).model ?? url).toContain(model);
    }
    const { code, stderr } = await editor.quit();
    expect(code).toBe(0);
    expect(stderr).not.toMatch(/refused|dropped/);

    const next = await start();
    await next.agent.request('session/load', { sessionId, cwd: world.workspace, mcpServers: [] });
    await expect.poll(next.said).toContain('All done.');
  });

  test('claude edits a file itself, and the editor gets a diff that it cannot save', FULL, async () => {
    const tool = { name: 'Write', input: { file_path: 'made.txt', content: 'vec![1]' } };
    const { world, editor } = await converse({ ...CLAUDE, tool, backend: 'bubblewrap' });

    expect(read(world, 'made.txt')).toBe('vec![1]');
    expect(editor.asked).toEqual([]);
    const diff = { type: 'diff', path: expect.stringMatching(/^\/dev\/null\/.*made\.txt$/), newText: 'vec![1]' };
    expect(editor.updates.flatMap(({ content }) => content)).toContainEqual(expect.objectContaining(diff));
  });

  test('codex calls a server in mcp.host', FULL, async () => {
    const tool = { namespace: 'mcp__notes', name: 'look_up', input: { word: 'fruit' } };
    const { provider } = await converse({ ...CODEX, tool, backend: 'bubblewrap' }, [], (world) => {
      const server = readFileSync(join(import.meta.dirname, '../support/mcp-server.mjs'));
      const args = [world.write(join(world.home, 'tools/notes.mjs'), server)];
      const notes = {
        command: 'node',
        args,
        required: true,
        env: { NOTES_TOKEN: madeUpKey(), CALLS_FILE: join(world.home, 'calls') },
      };
      world.write(join(world.home, '.codex/config.toml'), toml({ mcp_servers: { notes } }));
      world.configure({ caCertificates: [CA_FILE], mcp: { host: ['notes'] } });
    });

    expect(provider.calls.map(({ body }) => body).join()).toContain('pineapple');
  });

  test.each([CLAUDE, CODEX])("$agent runs lea's hook", FULL, async (row) => {
    const { world, turns } = await converse({ ...row, backend: 'bubblewrap' }, ['--autonomy', 'read-only']);

    expect(turns.at(-1).body).toMatch(/hook.*read-only/is);
    expect(existsSync(join(world.workspace, 'made.txt'))).toBe(false);
  });
});
