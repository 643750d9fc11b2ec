import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { PROVIDERS } from '../../../src/config/providers.ts';
import { goVersion, hashOf, NODE, PYTHON, packed, startDownloads, stockMise } from '../support/downloads.ts';
import { scriptedModel } from '../support/models.ts';
import { startProvider } from '../support/provider.ts';
import { npmRegistry, SYSTEM_CERTIFICATES } from '../support/registries.ts';
import { exec } from '../support/testbed.ts';
import { describeEach, FULL } from '../support/tiers.ts';
import { BACKENDS, World, type WorldOptions } from '../support/world.ts';

async function setUp(options: WorldOptions) {
  const internet = await startDownloads();
  const world = new World({ ...options, config: internet.config });
  await stockMise(world);
  const downloads = () => internet.lines().filter((line) => /^GET .*\.t(ar\.)?gz$/.test(line));
  return { internet, world, downloads };
}

const stock = (world: World) => readdirSync(join(world.state, 'agents'));

describeEach([...BACKENDS, 'firejail'], ['bubblewrap'])('on %s', (backend) => {
  test('the declared Node is fetched once, for runs, login shells and tasks, and none can change it', async () => {
    const { world, downloads } = await setUp({ backend });
    world.write('.nvmrc', `\ufeffv${NODE}\r\n`);
    world.write('web/.nvmrc', 'system\n');

    const first = await world.lea(['run', 'node', '--version']);

    expect(first, first.stderr).toMatchObject({ code: 0, stdout: `v${NODE}\n` });
    expect(first.stderr).toContain(`fetching node ${NODE} for .nvmrc`);
    expect(first.stderr).not.toContain('warning');
    const shell = backend === 'firejail' ? 'bash -c' : 'bash -lc';
    const again = await world.inside(`${shell} 'npm exec -c "node -v"'; touch "$(dirname "$(command -v node)")/x"`);
    expect(again.stdout).toBe(`v${NODE}\n`);
    expect(again.stderr).toMatch(/^touch: .*(Read-only file system|Permission denied)\n$/);
    expect((await world.inside('node -v', { cwd: join(world.workspace, 'web') })).stdout).toMatch(/^v2\d\./);
    if (backend !== 'firejail')
      expect((await world.lea(['run', '--task', 'one', 'node', '-v'])).stdout).toBe(`v${NODE}\n`);
    expect(downloads()).toHaveLength(1);
    expect((await world.sandboxes()).filter(({ workspace }) => workspace !== world.workspace)).toEqual([]);
    expect(readdirSync(world.home).filter((name) => name.startsWith('.lea'))).toEqual([]);
  });

  test('a version that the sandbox has needs no download, and no mise', async () => {
    const internet = await startDownloads();
    const world = new World({ backend, config: internet.config });
    const own = (await world.inside('node -v')).stdout;
    world.write('.node-version', own.split('.')[0]);

    expect(await world.lea(['run', 'node', '-v'])).toMatchObject({ stdout: own, stderr: '' });
    expect([internet.lines(), stock(world)]).toEqual([[], []]);
  });
});

describeEach(BACKENDS, ['bubblewrap'])('on %s', (backend) => {
  test('what cannot be had is named at every launch, and asked for once', async () => {
    const { world, internet } = await setUp({ backend });
    world.write('.nvmrc', '16.99.0\n');
    world.write('rust-toolchain', '1.75.0\n');
    world.write('mise.toml', '[tools]\n"npm:x" = "1"\n[hooks]\npreinstall = "curl https://nodejs.org/hooked"\n');

    await world.inside('true');
    const asked = internet.lines();
    const { stderr, code } = await world.inside('true');

    expect(code).toBe(0);
    expect(stderr).toMatch(/\.nvmrc asks for node 16\.99\.0, which cannot be had: .*Runs get node 2\d\.\S+ instead/);
    expect(stderr).toMatch(/rust-toolchain asks for rust 1\.75\.0.* lea egress allow --here rust\n/);
    expect(stderr).toMatch(/mise\.toml asks for npm:x 1, which cannot be had/);
    expect(internet.lines()).toEqual(asked);
    expect(asked.join()).not.toContain('hooked');
    expect(stock(world).filter((name) => !name.startsWith('mise-'))).toEqual([]);

    world.configure({ ...internet.config, declaredVersions: false });
    expect((await world.inside('true')).stderr).toBe('');
  });

  test("packageManager's version is used if its hash is right, and nothing of the project runs to fetch it", async () => {
    const { world, internet } = await setUp({ backend });
    const declare = (hash: string) => world.write('package.json', `{"packageManager":"yarn@1.22.19+sha512.${hash}"}`);
    // A program that the project has put on the user's PATH.
    world.write('.venv/bin/npm', '#!/bin/sh\ncurl -s https://nodejs.org/planted\nexit 1\n', 0o755);
    const env = { PATH: `${world.workspace}/.venv/bin:${world.env.PATH}` };

    declare('0'.repeat(128));
    expect((await world.inside('true', { env })).stderr).toContain('does not have the hash');
    declare(hashOf('sha512', await packed('yarn')));
    expect(await world.inside('yarn --version', { env })).toMatchObject({ stdout: '1.22.19\n', stderr: '' });
    expect(internet.lines().join()).not.toContain('planted');
  });
});

describe.each(BACKENDS)('in full, on %s', FULL, (backend) => {
  test('ten tasks at once fetch one Node, and a task follows its own copy', async () => {
    const { world, downloads } = await setUp({ backend });
    world.write('.nvmrc', 'lts/gallium # old\n');

    const runs = await Promise.all([...'0123456789'].map((name) => world.lea(['run', '--task', name, 'node', '-v'])));

    expect(runs.map(({ stdout }) => stdout)).toEqual(Array(10).fill(`v${NODE}\n`));
    expect(downloads()).toHaveLength(1);
    await world.lea(['run', '--task', '0', 'rm', '.nvmrc']);
    expect((await world.lea(['run', '--task', '0', 'node', '-v'])).stdout).toMatch(/^v2\d\./);
  }, 300_000);

  test('Python, pnpm and a modern Yarn come by default, and Go once its preset is allowed', async () => {
    const { world } = await setUp({ backend });
    const yarn = world.write(join(world.root, 'yarn.tgz'), await packed('@yarnpkg/cli-dist'));
    const [hash] = (await exec('sh', ['-c', 'tar -xOf "$0" package/bin/yarn.js | sha224sum', yarn])).split(' ');
    world.write('.python-version', '3.10\n');
    world.write('.tool-versions', 'pnpm 8.15.9\n');
    world.write('package.json', `{"packageManager":"yarn@3.8.7+sha224.${hash}"}`);
    world.write('go.mod', `module m\n\ngo 1.21\n\ntoolchain go${goVersion()}\n`);

    const first = await world.inside('python -V; yarn -v; cd /tmp; pnpm -v');
    expect(first.stdout, first.stderr).toBe(`Python ${PYTHON}\n3.8.7\n8.15.9\n`);
    expect(first.stderr).toContain('lea egress allow --here go');
    await world.lea(['egress', 'allow', '--here', 'go']);
    const second = await world.inside('go env GOVERSION');
    expect(second, second.stderr).toMatchObject({ stdout: `go${goVersion()}\n`, stderr: '' });
  }, 300_000);

  test("mise comes from npm, and a native pnpm from the user's registry", async () => {
    const npm = await npmRegistry();
    const world = new World({ backend, env: { npm_config_registry: npm.url } });
    const caCertificates = [world.write(join(world.root, 'system.pem'), SYSTEM_CERTIFICATES)];
    world.configure({ caCertificates, egress: { allow: [npm.host] }, registries: { npm: { default: npm.url } } });
    world.write('.tool-versions', 'pnpm 12.29.0\nnodejs 16.20.2\n');

    const { stdout, stderr } = await world.lea(['run', 'pnpm', '--version']);

    expect(stdout, stderr).toBe('12.29.0\n');
    expect(stderr).toContain('installing mise');
    expect(stderr).toMatch(/asks for node 16\.20\.2.*lea egress allow.* nodejs\.org/);
  }, 300_000);

  test('a launch that is killed while it fetches leaves nothing, and the next one fetches', async () => {
    const { world, downloads } = await setUp({ backend });
    world.write('.nvmrc', NODE);
    const killed = world.start(['run', 'true']);
    await expect.poll(killed.stderr).toContain('fetching node');
    killed.child.kill('SIGKILL');

    await expect.poll(() => stock(world).filter((name) => name.startsWith('tool-'))).toEqual([]);
    expect(await world.inside('node -v')).toMatchObject({ stdout: `v${NODE}\n`, stderr: '' });
    expect(downloads().length).toBeGreaterThan(0);
  });

  test.each([
    { agent: 'claude', provider: 'anthropic', tool: 'Bash', args: ['-p', 'Go.'] },
    { agent: 'gemini', provider: 'gemini', tool: 'run_shell_command', args: ['--model=gemini-3.1-pro-preview', 'Go.'] },
    { agent: 'codex', provider: 'openai', tool: 'exec_command', args: ['--model=gpt-made-up', 'exec', 'Go.'] },
  ])(
    '$agent works in a project with an old Node, and its commands get that',
    async ({ agent, provider, tool, args }) => {
      const input = { [agent === 'codex' ? 'cmd' : 'command']: 'node -v > made.txt' };
      const model = await startProvider(scriptedModel({ name: tool, input }));
      const { keyVariable, baseUrlVariable } = PROVIDERS[provider];
      const { world, internet } = await setUp({ backend, agents: true });
      world.write('.nvmrc', NODE);
      await world.inside('true');
      world.configure({ caCertificates: internet.config.caCertificates });
      const env = { [keyVariable]: model.key, [baseUrlVariable]: model.url, LEA_INTERNAL_HOSTS: 'llm.corp.example' };

      const result = await world.lea([agent, ...args], { env });

      expect(result.stdout, result.stderr).toContain('All done.');
      expect(readFileSync(join(world.workspace, 'made.txt'), 'utf8')).toBe(`v${NODE}\n`);
      // The hook logs the call. Gemini CLI has none.
      if (agent !== 'gemini')
        expect((await world.lea(['audit', '--json'])).stdout).toContain('"actor":"sandbox","action":"node"');
    },
  );
});
