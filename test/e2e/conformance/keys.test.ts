import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { madeUpKey, messagesModel, startProvider } from '../support/provider.ts';
import { openTerminal } from '../support/terminal.ts';
import { exec } from '../support/testbed.ts';
import { describeEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const CALL = `curl -s -d '{"model":"m","messages":[]}' $ANTHROPIC_BASE_URL/v1/messages`;

describeEach([...BACKENDS, CLUSTER.backend], BACKENDS)('on %s', (backend) => {
  test('a stored key beats the environment, and a change or a removal reaches a run that is under way', async () => {
    const provider = await startProvider((_call, response) => response.end('answered\n'));
    const world = new World({ backend, env: provider.env });
    const [first, second] = [madeUpKey(), madeUpKey()];
    await world.lea(['key', 'set', 'anthropic'], { input: `${first}\n` });
    const run = world.start(['run', 'bash', '-c', `for turn in 1 2 3; do ${CALL}; read; done`]);
    await expect.poll(run.stdout).toBe('answered\n');

    expect((await world.lea(['key', 'set', 'ANTHROPIC_API_KEY'], { input: second })).code).toBe(0);
    run.child.stdin.write('\n');
    await expect.poll(run.stdout).toBe('answered\nanswered\n');
    expect((await world.onHost(`grep -rlF -e ${first} -e ${second} "$LEA_HOME"`)).stdout).toBe('');
    await world.lea(['key', 'rm', 'anthropic']);
    run.child.stdin.end('\n');

    expect((await run.done).stdout).toContain('lea key set anthropic');
    expect(provider.calls.map(({ headers }) => headers['x-api-key'])).toEqual([first, second]);
  });

  test("a budget stops calls across a restart, and closes the model's own domains", async () => {
    const provider = await startProvider(messagesModel({ name: 'none', input: {} }));
    const world = new World({ backend, env: provider.env, config: { budget: { tokensPerDay: 200 } } });
    await world.inside(`${CALL}; ${CALL}`);
    await world.lea(['stop']);

    const { stdout } = await world.inside(`${CALL}; echo; curl -s claude.ai`);

    const [call, tunnel] = stdout.split('\n');
    expect(JSON.parse(call).error).toMatchObject({
      type: 'permission_error',
      message: expect.stringContaining('240 of its 200'),
    });
    expect(tunnel).toContain('budget.tokensPerDay is set');
    expect(JSON.parse((await world.lea(['usage', '--json'])).stdout)).toMatchObject([
      { provider: 'anthropic', model: 'm', calls: 2, input: 200, output: 40, total: 240 },
    ]);
  });

  test("a provider on the host's localhost needs no key, and only its inference is open", async () => {
    const seen = [];
    const server = createServer((request, response) =>
      response.end(`call ${seen.push([request.url, request.headers.host])}\n`),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const { port } = server.address();
    const world = new World({ backend, env: { OLLAMA_HOST: `0.0.0.0:${port}` } });

    const script = `for path in chat pull; do curl -s -d {} $OLLAMA_HOST/api/$path; done; curl -s localhost:${port}; echo; echo $LEA_PROVIDER`;
    const { stdout } = await world.lea(['--provider', 'ollama', 'run', 'sh', '-c', script]);

    expect(stdout).toMatch(/^call 1\n{"error":"lea refused .*only to inference calls.*\nollama\n$/);
    expect(seen).toEqual([['/api/chat', `localhost:${port}`]]);
  });

  test('npm installs from a private registry whose token it never has', async () => {
    const token = madeUpKey();
    const registry = await startProvider(({ url, headers }, response) => {
      if (headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end('{}');
      if (url.endsWith('.tgz')) return response.end(readFileSync(join(world.root, 'package.tgz')));
      const release = {
        name: '@corp/lib',
        version: '1.0.0',
        dist: { tarball: `${registry.url}/@corp/lib/-/lib-1.0.0.tgz` },
      };
      response.end(
        JSON.stringify({ name: release.name, 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': release } }),
      );
    });
    const services = { npm: { baseUrl: registry.url, secret: '$NPM_TOKEN', urlVariable: 'NPM_CONFIG_REGISTRY' } };
    const config = { services, env: { set: { NPM_CONFIG_REPLACE_REGISTRY_HOST: 'always' } } };
    const world = new World({ backend, config, env: { NPM_TOKEN: token, LEA_INTERNAL_HOSTS: 'llm.corp.example' } });
    world.write(join(world.root, 'package/package.json'), '{"name":"@corp/lib","version":"1.0.0"}');
    world.write(join(world.root, 'package/index.js'), 'console.log("private code")');
    await exec('tar', ['czf', 'package.tgz', 'package'], { cwd: world.root });
    world.write('package.json', '{}');

    const result = await world.inside(
      `npm install --no-audit @corp/lib >&2 && node -e 'require("@corp/lib")'; env; cat package-lock.json`,
    );

    expect(result.stdout, result.stderr).toMatch(/^private code\n/);
    expect(result.stdout).toContain(`"resolved": "${registry.url}/`);
    expect(result.stdout).not.toContain(token);
  });

  test("variables get in by name, in any case, and lea's keys do not", async () => {
    const key = madeUpKey();
    const env = {
      FOO: 'a',
      bar: 'b',
      MY_TOKEN: 'c',
      OPENAI_API_KEY: key,
      COPY: `x${key}`,
      LEA_PASSTHROUGH_ENV: ' foo , BAR ',
    };
    const world = new World({ backend, env, config: { env: { set: { SET: 1 } } } });

    const script = 'echo $FOO $bar $MY_TOKEN $SET $GIVEN $LEA_MODEL; env | grep -E "^LEA_(AGENT|PROVIDER|EFFORT|HOME)"';
    const result = await world.lea([
      '--env',
      'my_token',
      '--model',
      'm',
      'run',
      '--env',
      'GIVEN=d=e',
      'sh',
      '-c',
      script,
    ]);
    expect(result).toMatchObject({
      stdout: 'a b c 1 d=e m\n',
      stderr: expect.stringContaining('MY_TOKEN looks like a secret'),
    });

    for (const name of ['openai_api_key', 'GROQ_API_KEY', 'COPY', 'lea_home', 'https_proxy']) {
      expect(await world.lea(['--env', name, 'run', 'true'])).toMatchObject({
        code: 125,
        stderr: expect.stringContaining(`${name} cannot be passed`),
      });
    }
  });

  test('lea shell takes the first shell that exists, and warns once of those that do not', async () => {
    const world = new World({ backend, env: { LEA_SHELL: '/bin/dash' } });
    const shellOf = (...flags) => world.lea(['--quiet', ...flags, 'shell'], { input: 'echo $SHELL' });

    expect(await shellOf()).toMatchObject({ stdout: '/bin/dash\n', stderr: '' });
    world.configure({ shellPath: '/bin/sh' });
    expect(await shellOf('--shell-path', '/no/zsh')).toMatchObject({
      stdout: '/bin/sh\n',
      stderr: 'lea: warning: the sandbox has no shell at /no/zsh; using /bin/sh\n',
    });
  });
});

test('lea key set shows nothing of what is typed, and takes no key as an argument', async () => {
  const world = new World();
  const terminal = await openTerminal(world, ['key', 'set', 'openai']);
  await terminal.sees('Key for openai');
  await terminal.type('typed-secret');
  await terminal.press('Enter');
  await terminal.sees('exit 0');

  expect(await terminal.screen()).not.toContain('typed-secret');
  expect(JSON.parse((await world.lea(['key', 'ls', '--json'])).stdout)).toEqual([
    { name: 'openai', updated: expect.any(String) },
  ]);
  expect(statSync(join(world.state, 'keys/store.key')).mode & 0o777).toBe(0o600);
  expect((await world.lea(['key', 'set', 'openai', 'sk-1'])).code).toBe(2);
  expect(await world.lea(['key', 'set', 'openai'], { input: ' \n' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('blank'),
  });
});

test('lea config edit uses EDITOR, then VISUAL, with arguments, and checks the result', async () => {
  const world = new World();
  const editor = world.write(join(world.home, 'editor'), '#!/bin/sh\necho "$1" >"$2"\n', 0o755);
  const edit = (env) => world.lea(['config', 'edit'], { env });

  expect((await edit({})).stdout).toBe(`${join(world.leaHome, 'config.yaml')}\n`);
  expect(await edit({ VISUAL: `${editor} 'idleMinuts: 1'` })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('config.yaml:1'),
  });
  expect(await edit({ EDITOR: `${editor} 'idleMinutes: 1'`, VISUAL: 'false' })).toMatchObject({
    code: 0,
    stdout: 'The settings are valid.\n',
  });
});
