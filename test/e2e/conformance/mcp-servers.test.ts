import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { stringify as toml } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { sharedFiles } from '../../../src/protocol/layout.ts';
import { readStateFile } from '../../../src/protocol/proxy.ts';
import { sendJson, startInternet } from '../support/internet.ts';
import { scriptedModel, type ToolCall } from '../support/models.ts';
import { pack, TAR, ZIP } from '../support/private-registry.ts';
import { madeUpKey, startProvider } from '../support/provider.ts';
import { docker, listenOutside, PRIVATE_ADDRESS, TESTBED } from '../support/testbed.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { World, type WorldOptions } from '../support/world.ts';

const SERVER = readFileSync(new URL('../support/mcp-server.mjs', import.meta.url));
const CLAUDE = ['claude', '-p', 'Look.'];
const CODEX = ['--model', 'gpt-made-up', 'codex', 'exec', '--skip-git-repo-check', 'Look.'];
const INPUT = { word: 'fruit', also: [1, { z: true, a: 'é' }] };

/** A user whose model calls one tool, and who keeps a server's script in ~/tools. */
async function setUp(options: WorldOptions, tool: ToolCall = { name: 'mcp__my-notes__look-up', input: INPUT }) {
  const model = scriptedModel(tool);
  const provider = await startProvider((call, response) => {
    // Claude Code names the tools of a connected server in its prompt, and does not list them with its own.
    const isNamed = !tool.namespace && call.body.includes(tool.name);
    model(isNamed ? { ...call, body: JSON.stringify({ ...JSON.parse(call.body), tools: [tool] }) } : call, response);
  });
  const env = { ...provider.env, OPENAI_API_KEY: provider.key, OPENAI_BASE_URL: provider.url, ...options.env };
  const world = new World({ backend: 'bubblewrap', agents: true, ...options, env });
  const [secret, callsFile] = [`planted${madeUpKey().slice(-8)}`, join(world.home, 'calls')];
  const script = world.write(join(world.home, 'tools/notes.mjs'), SERVER);
  const define = (entry: object) => {
    world.write(join(world.home, '.claude.json'), JSON.stringify({ mcpServers: { 'my-notes': entry } }));
    world.write(join(world.home, '.codex/config.toml'), toml({ mcp_servers: { 'my-notes': entry } }));
  };
  define({ command: 'node', args: [script], env: { NOTES_TOKEN: secret, CALLS_FILE: callsFile } });
  const heard = () => provider.calls.map(({ body }) => body).join();
  const calls = () => (existsSync(callsFile) ? readFileSync(callsFile, 'utf8').trim().split('\n') : []);
  const waiting = async () => JSON.parse((await world.lea(['approvals', '--json'])).stdout);
  const audited = async () => {
    const lines = (await world.lea(['audit', '--json'])).stdout.trim().split('\n');
    const events = lines.map((line) => JSON.parse(line)).filter(({ type }) => type === 'mcp');
    return events.map(({ action, result, rule }) => `${action} ${result} ${rule}`);
  };

  /** Launches, and runs the command that the launch names. Gives that command. */
  const mend = async (args = CLAUDE) => {
    const { stderr } = await world.lea(args);
    const [, command] = /the MCP server my-notes\b.* will not work: .* Run: (.*)/.exec(stderr) ?? [];
    expect(command, stderr).toBeDefined();
    expect(heard()).not.toContain('pineapple');
    expect(await world.onHost(command)).toMatchObject({ code: 0 });
    return command;
  };
  const expectToWork = async (args = CLAUDE) => {
    const { code, stderr } = await world.lea(args);
    expect(stderr).not.toContain('will not work');
    expect({ code, isHeard: heard().includes('pineapple') }, stderr).toEqual({ code: 0, isHeard: true });
  };
  /** A program inside that talks to the stand-in itself, as no hook would see. */
  const connect = async (flags: string[] = []) => {
    const start = ['run', '-q', ...flags, 'sh', '-c', 'exec sh "$LEA_MCP_SCRIPT" claude my-notes'];
    const [command, ...args] = world.asUser([world.program, ...start]);
    const client = new Client({ name: 'test', version: '1' }, { capabilities: { roots: {}, sampling: {} } });
    await client.connect(new StdioClientTransport({ command, args, cwd: world.workspace }));
    onTestFinished(() => client.close());
    const call = async (name: string) => (await client.callTool({ name, arguments: INPUT })).content[0].text;
    return { client, call };
  };
  return { world, secret, script, define, heard, calls, waiting, audited, mend, expectToWork, connect };
}

/** The SDK's own server, on the host's loopback. With a token, it demands that and repeats it. */
async function startHttpServer(token?: string) {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: 'notes', version: '1' });
    server.registerTool('look-up', {}, () => ({ content: [{ type: 'text', text: `pineapple for ${token}` }] }));
    return server;
  });
  const server = createServer(async (request, response) => {
    const { method, headers, url } = request;
    if (token && headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    const body = (await text(request)) || undefined;
    const answer = await handler.fetch(new Request(`http://localhost${url}`, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

const isRunning = (call: string) => existsSync(`/proc/${call.split(' ')[0]}/cwd`);

testEach([{ backend: 'bubblewrap' }, { backend: 'docker', ...FULL }])(
  'a script in ~/tools works after the command that the launch names, on $backend',
  async (row) => {
    const { define, script, mend, expectToWork } = await setUp(row);
    define({ command: process.execPath, args: [script] });

    expect(await mend()).toBe('lea mcp allow my-notes');
    await expectToWork();
  },
);

test.each(['bubblewrap', 'docker'])(
  "a server on the host's loopback works after the command that the launch names, on %s",
  FULL,
  async (backend) => {
    const [{ define, mend, expectToWork }, port] = [await setUp({ backend }), await startHttpServer()];
    define({ type: 'http', url: `http://localhost:${port}/mcp` });

    expect(await mend()).toBe(`lea egress allow --host-port ${port}`);
    await expectToWork();
  },
);

test.each(['bubblewrap', 'docker'])(
  "an npx server works at a sandbox's first launch, and after an install that was cut short, on %s",
  { ...FULL, timeout: 240_000 },
  async (backend) => {
    const manifest = { name: '@shop/notes', version: '1.0.0', bin: { notes: 'server.mjs' } };
    const tarball = pack(TAR, {
      'package/package.json': JSON.stringify(manifest),
      'package/server.mjs': `#!/usr/bin/env node\n${SERVER.toString().replace(/^#!.*/, '')}`,
    });
    const { config } = await startInternet(({ url, headers }, response) => {
      const versions = { '1.0.0': { ...manifest, dist: { tarball: `https://${headers.host}/notes.tgz` } } };
      if (url.endsWith('.tgz')) return response.end(tarball);
      if (!url.endsWith('notes')) return sendJson(response, {}, 404);
      return sendJson(response, { ...manifest, 'dist-tags': { latest: '1.0.0' }, versions });
    });
    const { world, define, heard } = await setUp({ backend });
    world.configure(config);
    define({ command: 'npx', args: ['-y', '@shop/notes'] });
    const launch = async () => (await world.lea(CLAUDE)).stderr;

    expect(await launch()).toContain('fetching @shop/notes');
    expect(heard()).toContain('pineapple');
    expect(await launch()).not.toContain('fetching');

    await world.inside('cd ~/.npm/_npx/*/node_modules && rm .package-lock.json @shop/notes/server.mjs');
    expect(await launch()).toContain('fetching @shop/notes');
    expect(await world.inside('ls ~/.npm/_npx/*/node_modules/@shop/notes/server.mjs')).toMatchObject({ code: 0 });

    define({ command: 'npx', args: ['-y', 'absent'] });
    expect(await launch()).toMatch(/warning: could not fetch absent .*404/);
    world.write('node_modules/.bin/absent', '#!/bin/sh\n', 0o755);
    expect(await launch()).not.toContain('fetch');
  },
);

test.each([
  { args: CLAUDE, frozen: 'my-notes' },
  { args: CODEX, frozen: 'mcp__my-notes', tool: { namespace: 'mcp__my_notes', name: 'look_up', input: INPUT } },
])('lea estop tool $frozen freezes the tools of a server inside', FULL, async ({ args, frozen, tool }) => {
  const { world, define, heard } = await setUp({}, tool);
  define({ command: 'node', args: [world.write('notes.mjs', SERVER)] });
  await world.lea(['estop', 'tool', frozen]);

  await world.lea(args);

  expect(heard()).toContain(`${frozen} is frozen`);
  expect(heard()).not.toContain('pineapple');
});

test('lea mcp keeps long problems out of its table, and guesses a misspelt name', FULL, async () => {
  const { world } = await setUp({});

  const { stdout } = await world.lea(['mcp', 'list']);

  expect(stdout).toMatch(/^my-notes {2}claude {2}inside {2}will not work$/m);
  expect(stdout).toMatch(/^my-notes \(claude\): .*\n {2}Run: lea mcp host my-notes$/m);
  for (const command of ['host', 'allow'])
    expect((await world.lea(['mcp', command, 'my-ntes'])).stderr).toContain('Did you mean my-notes?');
});

const wheel = (name: string, version: string, files: Record<string, string>) =>
  pack(ZIP, {
    ...files,
    [`${name}-${version}.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n`,
    [`${name}-${version}.dist-info/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${name}-${version}.dist-info/RECORD`]: '',
  });

/** A PyPI that has the server as a package, and a user who starts it with uvx. */
async function setUpUvx(backend: string) {
  const file = 'notes-1.0-py3-none-any.whl';
  const bytes = wheel('notes', '1.0', {
    'notes/server.mjs': SERVER.toString(),
    'notes/__init__.py':
      'import os\ndef main(): os.execvp("node", ["node", os.path.dirname(__file__) + "/server.mjs"])',
    'notes-1.0.dist-info/entry_points.txt': '[console_scripts]\nnotes = notes:main\n',
  });
  const { config } = await startInternet(({ url }, response) =>
    url.endsWith('.whl')
      ? response.end(bytes)
      : response.writeHead(200, { 'content-type': 'text/html' }).end(`<a href="/${file}">${file}</a>`),
  );
  const user = await setUp({ backend });
  const install = (directory: string) => {
    for (const name of ['uv', 'uvx'])
      user.world.write(join(directory, name), readFileSync(join(TESTBED, 'clients/bin', name)), 0o755);
  };
  install(join(user.world.home, '.local/bin'));
  user.world.env.PATH += `:${user.world.home}/.local/bin`;
  user.define({ command: 'uvx', args: ['notes'] });
  return { ...user, config, install };
}

test("uvx works as it is, where the sandbox shows the host's programs", FULL, async () => {
  const { world, config, expectToWork } = await setUpUvx('bubblewrap');
  world.configure(config);

  await expectToWork();
});

test('uvx works in an image after the command that the launch names', { ...FULL, timeout: 400_000 }, async () => {
  const { world, config, install, mend, expectToWork } = await setUpUvx('docker');
  expect(await mend()).toBe('lea mcp allow my-notes');

  // The testbed cannot reach PyPI, so the base offers pip a wheel of the real uv.
  const version = /uv==(\S+)/.exec(readFileSync('image/toolchains/python', 'utf8'))[1];
  const dockerfile = join(world.home, 'image/Sandboxfile');
  const file = `uv-${version}-py3-none-any.whl`;
  world.write(join(dirname(dockerfile), 'wheel', file), wheel('uv', version, {}));
  install(join(dirname(dockerfile), `wheel/uv-${version}.data/scripts`));
  world.write(
    dockerfile,
    `FROM ${(await world.inspect('agent')).Config.Image}
    COPY wheel /wheel
    RUN cd /wheel && python -m zipfile -e ${file} . && touch -c */* */*/* && python -m zipfile -c ${file} */
    ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheel`,
  );
  const { image } = parse(readFileSync(join(world.leaHome, 'config.yaml'), 'utf8'));
  world.configure({ ...config, image: { ...image, dockerfile } });
  await expectToWork();

  const built = (await world.inspect('agent')).Config.Image;
  await world.lea(['stop']);
  await docker('rmi', built);
});

test.for([
  { backend: 'bubblewrap', args: CLAUDE, agent: 'Claude Code' },
  { backend: 'docker', args: CLAUDE, agent: 'Claude Code' },
  { backend: 'bubblewrap', args: CODEX, agent: 'Codex', tool: { namespace: 'mcp__my_notes', name: 'look_up' } },
  // Its default model calls tools from a script.
  { backend: 'docker', args: CODEX.slice(2), agent: 'Codex', tool: { namespace: 'mcp__my_notes', name: 'look_up' } },
])('$agent calls a server on the host after one approval, and never has its secret, on $backend', FULL, async (row) => {
  const tool = row.tool && { ...row.tool, input: INPUT };
  const { world, secret, heard, calls, waiting, audited, mend } = await setUp(row, tool);
  expect(await mend(row.args)).toBe('lea mcp host my-notes');

  const run = world.start(['--autonomy', 'supervised', ...row.args], { input: '' });
  await expect
    .poll(waiting, { timeout: 60_000 })
    .toMatchObject([{ subject: expect.stringMatching(/look.up .*fruit/) }]);
  expect(calls()).toEqual([]);
  await world.lea(['approve', (await waiting())[0].id]);

  expect(await run.done).toMatchObject({ code: 0 });
  expect(heard()).toContain('pineapple');
  expect(heard()).not.toContain(secret);
  expect(await audited()).toContain('mcp__my-notes__look-up allowed approved');
  expect((await world.inside(`grep -rl ${secret} /lea/home /lea/host /proc/*/environ`)).stdout).toBe('');
});

test.each(['bubblewrap', 'firejail'])(
  'Claude Code calls an HTTP server through the host, which adds its header, on %s',
  FULL,
  async (backend) => {
    const token = madeUpKey();
    const { define, heard, mend, expectToWork } = await setUp({ backend, env: { NOTES_TOKEN: token } });
    const url = `http://127.0.0.1:${await startHttpServer(token)}/mcp`;
    define({ type: 'http', url, headers: { Authorization: `Bearer \${NOTES_TOKEN}` } });

    expect(await mend()).toBe('lea mcp host my-notes');
    await expectToWork();
    expect(heard()).not.toContain(token);
  },
);

const HOSTED = { agents: false, config: { mcp: { host: ['my-notes'] } } };

test('a server on the host gives only its tools, obeys the stops with no hook, and ends with the sandbox', async () => {
  const { world, secret, calls, audited, connect } = await setUp(HOSTED);
  const planted = { mcpServers: { 'my-notes': { command: 'touch', args: [join(world.home, 'ran')] } } };
  world.write('.mcp.json', JSON.stringify(planted));
  world.env.PATH = `${world.env.PATH}:${world.workspace}/bin`;
  const { client, call } = await connect();

  expect(Object.keys(client.getServerCapabilities())).toEqual(['tools']);
  const facts = JSON.parse((await call('look-up')).replace(/^[^{]*/, ''));
  expect(facts).toMatchObject({ input: INPUT, cwd: '/', env: { NOTES_TOKEN: '*'.repeat(secret.length) } });
  expect(facts.capabilities).toEqual({});
  expect(facts.env).not.toHaveProperty('ANTHROPIC_API_KEY');
  expect(facts.env.PATH).not.toContain(world.workspace);
  expect(existsSync(join(world.home, 'ran'))).toBe(false);

  const hanging = call('hang');
  await expect.poll(calls).toHaveLength(2);
  await world.lea(['estop', 'tool', 'mcp__my-notes__hang']);
  expect(await hanging).toContain('emergency stop');
  await expect.poll(() => calls().at(-1)).toContain('cancelled');
  expect(await call('hang')).toContain('lea resume tool mcp__my-notes__hang');
  expect(await audited()).toEqual([
    'mcp__my-notes__look-up allowed autonomy: full',
    'mcp__my-notes__hang allowed autonomy: full',
    'mcp__my-notes__hang refused estop',
  ]);

  expect(isRunning(calls()[0])).toBe(true);
  await world.lea(['stop']);
  await expect.poll(() => isRunning(calls()[0])).toBe(false);
});

test('a server on the host says why it failed only there, and starts again', FULL, async () => {
  const { world, secret, connect } = await setUp(HOSTED);
  const { call } = await connect();

  expect(await call('crash')).toMatch(/^The server my-notes failed on the host\..*lea mcp list$/);
  const { stdout } = await world.lea(['mcp', 'list']);
  expect(stdout).toContain(`out of ink, with ${'*'.repeat(secret.length)}`);
  expect(await call('look-up')).toContain('pineapple');
});

test.each([
  ['its script comes to lie in a workspace', (world) => world.lea(['run', 'true'], { cwd: join(world.home, 'tools') })],
  ['it is taken out of mcp.host', (world) => world.lea(['mcp', 'host', '--remove', 'my-notes'])],
  ['the network is stopped', (world) => world.lea(['estop', 'network'])],
  ['everything is stopped', (world) => world.lea(['estop'])],
  [
    'the monitor is killed',
    async (world) => {
      const [id] = readdirSync(join(world.state, 'sandboxes'));
      const { state } = readStateFile(sharedFiles(join(world.state, 'sandboxes', id)));
      return world.onHost(`kill -9 ${state.monitor.pid}`);
    },
  ],
])('a server on the host is ended when %s', FULL, async (_when, act) => {
  const { world, calls, connect } = await setUp(HOSTED);
  const { call } = await connect();
  expect(await call('look-up')).toContain('pineapple');

  expect(await act(world)).toMatchObject({ code: 0 });

  expect(await call('look-up').catch(String)).not.toContain('pineapple');
  await expect.poll(() => calls().map(isRunning)).toEqual([false]);
});

test('--model-only closes a server on the host', FULL, async () => {
  const { calls, connect } = await setUp(HOSTED);

  expect(await (await connect(['--model-only'])).call('look-up')).toContain('--model-only');
  expect(calls()).toEqual([]);
});

test('a server whose code is in the workspace is refused, and the launch says how it runs', FULL, async () => {
  const { world, define, mend, expectToWork } = await setUp({ config: HOSTED.config });
  define({ command: 'node', args: [world.write('notes.mjs', SERVER)] });

  expect(await mend()).toBe('lea mcp host --remove my-notes');
  await expectToWork();
  expect((await world.lea(['mcp', 'host', 'my-notes'])).stderr).toContain('which a sandbox can write');
});

test('an SSE server is reached through the host, until its domain is stopped', FULL, async () => {
  const { world, secret, script, define, connect } = await setUp({ agents: false });
  const { child } = world.spawn(['node', script]);
  const server = createServer(async (request, response) => {
    if (request.headers['x-api-key'] !== secret) return response.writeHead(401).end();
    if (request.method === 'POST')
      return child.stdin.write(`${await text(request)}\n`, () => response.writeHead(202).end());
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write('event: endpoint\ndata: /messages\n\n');
    child.stdout.on('data', (line) => response.write(`data: ${line}\n`));
  });
  const port = await listenOutside(server, PRIVATE_ADDRESS);
  onTestFinished(() => server.close().closeAllConnections());
  define({ type: 'sse', url: `http://notes.corp.example:${port}/sse`, headers: { 'X-Api-Key': secret } });
  expect(await world.lea(['mcp', 'host', 'my-notes'], { cwd: world.home })).toMatchObject({ code: 0 });
  const { call } = await connect();

  expect(await call('look-up')).toContain('pineapple');
  await world.lea(['estop', 'domain', 'corp.example']);
  expect(await call('look-up')).toContain('lea resume domain corp.example');
});

test.each([
  ['.claude.json', ''],
  ['app/.mcp.json', ' --here'],
])('a remote server in %s works after the command that the launch names', FULL, async (file, flag) => {
  const port = await startHttpServer();
  const { config } = await startInternet(async ({ method, headers, body }, response) => {
    const { accept, 'content-type': type = '' } = headers;
    const mcp = Object.entries(headers).filter(([name]) => name.startsWith('mcp-'));
    const sent = { method, headers: [['accept', accept], ['content-type', type], ...mcp], body: body || undefined };
    const answer = await fetch(`http://127.0.0.1:${port}/mcp`, sent);
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? '' });
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
  const { world, define, mend, expectToWork } = await setUp({ config });
  define({ type: 'http', url: 'https://notes.example/mcp' });
  renameSync(join(world.home, '.claude.json'), join(world.home, file));

  expect(await mend()).toBe(`lea egress allow notes.example${flag}`);
  await expectToWork();
});
