import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { pack, TAR } from '../support/private-registry.ts';
import { startProvider } from '../support/provider.ts';
import { INSTALLED, listenOutside, PRIVATE_ADDRESS } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

const PACKAGE = '@acme/helper';
const PROGRAM = `#!/usr/bin/env node
const { ACME_URL, ACME_KEY } = process.env;
console.log(require('../package.json').version, ...process.argv.slice(2), ACME_KEY);
const call = ['-sS', '-H', 'authorization: Bearer ' + ACME_KEY, '--json', '{"model":"m"}', ACME_URL + '/chat/completions'];
if (process.argv.includes('ask')) require('child_process').execFileSync('curl', call, { stdio: 'inherit' });
`;
const HELPER = {
  ...{ package: PACKAGE, args: ['--yes'], provider: 'together' },
  ...{ baseUrlVariable: 'ACME_URL', keyVariable: 'ACME_KEY' },
};

/** An npm registry with one package. While `gate` is pending, it answers nobody. */
async function startRegistry(name: string) {
  const versions = {};
  const tarballs = new Map<string, Buffer>();
  const registry = { url: '', asked: 0, gate: Promise.resolve(), isDown: false, publish };
  const server = createServer(async ({ url }, response) => {
    registry.asked++;
    await registry.gate;
    if (registry.isDown) return response.destroy();
    const page = JSON.stringify({ name, versions, 'dist-tags': { latest: Object.keys(versions).at(-1) } });
    const body = decodeURIComponent(url) === `/${name}` ? page : tarballs.get(url);
    response.writeHead(body ? 200 : 404, { 'cache-control': 'no-store' }).end(body ?? '{}');
  });
  registry.url = `http://npm.corp.example:${await listenOutside(server, PRIVATE_ADDRESS)}`;
  onTestFinished(() => server.close().closeAllConnections());

  function publish(version: string, more: object = {}) {
    const manifest = { name, version, bin: { other: 'other.js', helper: './bin/start.js' }, ...more };
    const tarball = pack(TAR, { 'package/package.json': JSON.stringify(manifest), 'package/bin/start.js': PROGRAM });
    tarballs.set(`/${version}.tgz`, tarball);
    const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
    versions[version] = { ...manifest, dist: { tarball: `${registry.url}/${version}.tgz`, integrity } };
  }
  return registry;
}

async function setUp(backend = 'bubblewrap') {
  const registry = await startRegistry(PACKAGE);
  const provider = await startProvider((_call, response) => response.end('{"said":"hello"}'));
  const env = {
    ...{ TOGETHER_API_KEY: provider.key, TOGETHER_BASE_URL: provider.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' },
    npm_config_registry: registry.url,
  };
  const world = new World({ backend, env, config: { agents: { mine: HELPER } } });
  const record = join(world.state, 'releases/npm-@acme+helper.json');
  const readRecord = () => JSON.parse(readFileSync(record, 'utf8'));
  const passDay = () => world.write(record, JSON.stringify({ ...readRecord(), asked: Date.now() - 86_400_000 }));
  const launch = async () => (await world.lea(['mine'])).stdout.split(' ')[0];
  return { registry, provider, world, readRecord, passDay, launch };
}

test('an added agent runs with its key outside, and follows releases without a launch waiting', async () => {
  const { registry, provider, world, readRecord, passDay, launch } = await setUp();
  const mark = join(world.home, 'script-ran');
  registry.publish('1.0.0', { scripts: { postinstall: `touch ${mark}` } });

  const first = await world.lea(['mine', 'ask', '--', '--help']);

  expect(first, first.stderr).toMatchObject({ code: 0 });
  expect(first.stdout).toBe('1.0.0 --yes ask -- --help lea-placeholder\n{"said":"hello"}');
  expect(first.stderr).toContain(`mine is ${PACKAGE} 1.0.0, which is untested`);
  expect(provider.calls[0].headers.authorization).toBe(`Bearer ${provider.key}`);
  expect(existsSync(mark)).toBe(false);

  registry.publish('1.1.0');
  const { asked } = registry;
  expect(await launch()).toBe('1.0.0');
  expect(registry.asked).toBe(asked);

  let open = () => {};
  registry.gate = new Promise((resolve) => {
    open = resolve;
  });
  passDay();
  expect(await launch()).toBe('1.0.0');
  open();
  await expect.poll(() => readRecord().release, { timeout: 40_000 }).toBe('1.1.0');
  expect(await launch()).toBe('1.1.0');
});

test(
  'offline, latest is what is installed, and lea build asks again',
  FULL,
  async () => {
    const { registry, world, readRecord, passDay, launch } = await setUp('docker');
    registry.publish('1.0.0');
    registry.isDown = true;
    const never = await world.lea(['mine']);
    expect(never).toMatchObject({ code: 125, stderr: expect.stringContaining('npm could not find the latest mine') });

    registry.isDown = false;
    world.configure({ agents: { mine: { ...HELPER, version: '1.0.0' } } });
    expect(await launch()).toBe('1.0.0');
    registry.isDown = true;
    world.configure({ agent: 'mine', agents: { mine: HELPER } });
    const offline = await world.lea([]);
    expect(offline).toMatchObject({ code: 0, stderr: expect.stringContaining('mine stays at 1.0.0') });
    passDay();
    expect(await launch()).toBe('1.0.0');

    registry.isDown = false;
    registry.publish('2.0.0');
    expect(await world.lea(['build'])).toMatchObject({ code: 0 });
    expect(readRecord()).toEqual({ version: 1, release: '2.0.0', asked: expect.any(Number) });
  },
  180_000,
);

test(
  'lea agents, completion, the library, df and prune know an added agent',
  FULL,
  async () => {
    const { registry, world, launch } = await setUp();
    registry.publish('1.0.0');
    const json = async (command: string) => JSON.parse((await world.lea([command, '--json'])).stdout);
    const stored = () => readdirSync(join(world.state, 'agents'));
    expect(await launch()).toBe('1.0.0');

    expect((await json('agents')).at(-1)).toMatchObject({
      name: 'mine',
      version: '1.0.0',
      installed: true,
      mcp: false,
      acp: false,
    });
    expect((await world.lea(['agents'])).stdout).toMatch(
      /^mine +@acme\/helper +1.0.0 \(latest, untested\) +yes +no +no +no$/m,
    );
    expect((await world.lea(['__complete', 'mi'])).stdout).toMatch(/^mine\t/);
    expect((await world.lea(['config', 'show'])).stdout).toMatch(/agents.mine.package\W+@acme\/helper/);
    const script = `const sandbox = await (await import('${INSTALLED}/dist/index.cjs')).default.openSandbox({ workspace: '.' });
    console.log((await sandbox.agent('mine', ['x'])).stdout); await sandbox.close();`;
    const used = await world.spawn(['node', '--input-type=module', '-e', script], { input: '' }).done;
    expect(used.stdout, used.stderr).toContain('1.0.0 --yes x');
    const unjudged = await world.lea(['--autonomy', 'supervised', 'mine']);
    expect(unjudged).toMatchObject({ code: 126, stderr: expect.stringContaining('mine has no hook') });

    expect((await json('df')).rows).toContainEqual(expect.objectContaining({ kind: 'agent', status: 'wanted' }));
    expect(await world.lea(['prune', '--yes'])).toMatchObject({ code: 0 });
    expect(stored()).toEqual([`npm-@acme+helper-1.0.0-${process.arch}`]);
    world.configure('{}');
    expect(await world.lea(['prune', '--yes'])).toMatchObject({ code: 0 });
    expect(stored()).toEqual([]);
  },
  180_000,
);

test("one of lea's agents follows releases too, and is said to be untested", FULL, async () => {
  const registry = await startRegistry('@google/gemini-cli');
  const world = new World({
    backend: 'bubblewrap',
    env: { npm_config_registry: registry.url },
    config: { agents: { gemini: { version: 'latest' } } },
  });
  // The registry's latest lacks its program, so the one that is installed has to do.
  registry.publish('99.1.0');
  const program = `agents/gemini-99.0.0-${process.arch}/node_modules/@google/gemini-cli/bundle/gemini.js`;
  world.write(join(world.state, program), 'console.log("the installed one")');

  const { stdout, stderr } = await world.lea(['gemini']);

  expect(stdout).toBe('the installed one\n');
  expect(stderr).toMatch(/stays at 99.0.0.*99.1.0 came without its program/);
  expect(stderr).toContain('warning: Gemini CLI 99.0.0 is untested');
});

test("a package's dependency from git is not fetched, since npm would build it on the host", FULL, async () => {
  const { registry, world } = await setUp();
  // As older versions of npm do by default.
  world.write(join(world.home, '.npmrc'), 'allow-git=all\n');
  const source = world.mkdir(join(world.home, 'source'));
  world.write(join(source, 'package.json'), '{"name":"built","version":"1.0.0"}');
  await world.onHost('git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm a', {
    cwd: source,
  });
  registry.publish('1.0.0', { dependencies: { built: `git+file://${source}` } });

  expect(await world.lea(['mine'])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('could not install'),
  });
});

test.each(['helper: {package: @acme/helper}', 'Helper: {package: a}'])(
  'the slip %s is named when its agent is called',
  FULL,
  async (line) => {
    const world = new World({ backend: 'bubblewrap' });
    const file = world.write('../slip.yaml', `agents:\n  ${line}\n`);
    const { stderr } = await world.lea(['--config', file, line.split(':')[0]]);
    expect(stderr).toContain('slip.yaml');
  },
);
