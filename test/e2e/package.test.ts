import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { version } from '../../package.json';
import { openTerminal } from './support/terminal.ts';
import { CACHE, CHECKOUT, docker, exec } from './support/testbed.ts';
import { FULL } from './support/tiers.ts';
import { BACKENDS, ROOT, World } from './support/world.ts';

const scratch = mkdtempSync('/var/tmp/lea-package-');
const origin = join(scratch, 'origin');
const clone = join(scratch, 'clone');
const npmEnv = {
  npm_config_registry: await exec('npm', ['config', 'get', 'registry']),
  npm_config_cache: join(CACHE, 'npm'),
  NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
  npm_config_cafile: (await exec('npm', ['config', 'get', 'cafile'])).replace(/^null$/, '') || undefined,
  NPM_CONFIG_PREFER_OFFLINE: 'true',
  NPM_CONFIG_AUDIT: 'false',
  // A dependency that had to be compiled would fail.
  CC: '/bin/false',
  CXX: '/bin/false',
  NPM_CONFIG_UPDATE_NOTIFIER: 'false',
};

const newWorld = (backend?: string) => new World({ backend, user: ROOT, env: npmEnv });
const npm = (world: World, args: string[], options = {}) =>
  world.spawn(['npm', ...args], { input: '', ...options }).done;
const startArgs = (...args: string[]) => ['start', '--silent', '--prefix', clone, '--', ...args];

async function freshClone(path: string) {
  await exec('git', ['clone', '--quiet', origin, path]);
  return path;
}

// A repository of the files as they are now, committed or not.
beforeAll(async () => {
  const listed = await exec('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: CHECKOUT });
  for (const path of listed.split('\0').filter((path) => path && existsSync(join(CHECKOUT, path)))) {
    cpSync(join(CHECKOUT, path), join(origin, path));
  }
  const git = (...args: string[]) =>
    exec('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.org', ...args], { cwd: origin });
  await git('init', '--quiet');
  await git('add', '.');
  await git('commit', '--quiet', '--message', 'lea');
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describe('npm start', () => {
  let first: { stdout: string; stderr: string };
  beforeAll(async () => {
    await freshClone(clone);
    const env = { ...npmEnv, PATH: process.env.PATH, DOCKER_HOST: process.env.DOCKER_HOST, HOME: scratch };
    const log = join(scratch, 'stderr');
    const stdout = await exec('sh', ['-c', 'npm "$@" 2>"$0"', log, ...startArgs('--version')], { env });
    first = { stdout, stderr: readFileSync(log, 'utf8') };
  });

  test('sets a fresh clone up, and says so on stderr alone', () => {
    expect(first.stdout).toBe(version);
    expect(first.stderr).toMatch(/lea: installing dependencies.*lea: building/s);
  });

  test.for(BACKENDS)('passes on the directory, the streams and the exit code: %s', async (backend) => {
    const world = newWorld(backend);
    const script = 'pwd; cat; echo "$PATH" | grep -c node_modules/.bin; echo oops >&2; exit 7';
    const result = await npm(world, startArgs('run', '--quiet', 'sh', '-c', script), { input: 'in\n' });
    expect(result).toMatchObject({ code: 7, stdout: `${world.workspace}\nin\n0\n`, stderr: 'oops\n' });
  });

  test.for(BACKENDS)('works in the clone itself, where a sandbox cannot change what it runs: %s', async (backend) => {
    const script =
      'pwd; for path in package.json scripts src node_modules dist; do test ! -w $path || echo $path; done';
    const result = await npm(newWorld(backend), startArgs('run', 'sh', '-c', script), { cwd: clone });
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: `${clone}\n` });
  });

  test('passes on a signal', async () => {
    const script = 'trap "exit 9" TERM; echo ready; sleep 60 & wait';
    const run = newWorld().spawn(['npm', ...startArgs('run', 'sh', '-c', script)]);
    await expect.poll(run.stdout, { timeout: 60_000 }).toBe('ready\n');
    run.child.kill('SIGTERM');
    expect((await run.done).code).toBe(9);
  });

  test('rebuilds after a change, and leaves what running sandboxes use', async () => {
    const world = newWorld();
    const inodes = () => ['dist/guest', 'dist/guest/guest.cjs'].map((path) => statSync(join(clone, path)).ino);
    const before = { inodes: inodes(), files: readdirSync(join(clone, 'dist')) };
    await exec('sed', ['-i', 's/No sandboxes yet/None so far/', join(clone, 'src/cli/commands/ls.ts')]);
    const result = await npm(world, startArgs('ls'));
    expect(result).toMatchObject({ stdout: expect.stringContaining('None so far'), stderr: 'lea: building\n' });
    expect(inodes()).toEqual(before.inodes);
    expect(readdirSync(join(clone, 'dist'))).toEqual(expect.arrayContaining(before.files));
  });

  test('with no backend, tells a user the command, and installs bubblewrap for root', async () => {
    const run = ['run', '--detach', '--rm', '--volume', `${clone}:/clone:ro`, '--workdir', '/clone'];
    const machine = await docker(...run, 'node:24-trixie-slim', 'sleep', '120');
    onTestFinished(() => docker('rm', '--force', machine));
    const script = 'npm start --silent -- --version 2>/tmp/$0; bwrap --version 2>/dev/null; cat /tmp/$0';
    const as = (user: string) => docker('exec', '--user', user, machine, 'sh', '-c', script, user);

    const advised = await as('node');
    expect(advised).toContain(`${version}\nlea: this machine has neither`);
    expect(advised).toContain('apt-get install -y --no-install-recommends bubblewrap');
    expect(await as('root')).toContain(`${version}\nbubblewrap `);
    expect(await as('node')).not.toContain('lea:');
  });
});

test('npm test sets a fresh clone up', FULL, async () => {
  const world = newWorld();
  const cwd = await freshClone(join(world.root, 'clone'));
  const result = await npm(world, ['test', '--', 'test/unit/cli/help.test.ts'], { cwd, env: { NO_COLOR: '1' } });
  expect(result.code, result.stderr).toBe(0);
  expect(result.stdout).toMatch(/Test Files +1 passed/);
});

describe('an installed lea runs on every backend', () => {
  async function install(world: World, source: string, global: boolean) {
    const prefix = world.mkdir(join(world.root, 'prefix'));
    const result = await npm(world, ['install', `--global=${global}`, '--prefix', prefix, source]);
    expect(result.code, result.stderr).toBe(0);
    return join(prefix, global ? 'bin/lea' : 'node_modules/.bin/lea');
  }

  async function expectToRun(program: string) {
    for (const backend of BACKENDS) {
      const world = new World({ backend, user: ROOT });
      world.program = program;
      const result = await world.inside('echo hello; exit 3');
      expect(result, `${backend}: ${result.stderr}`).toMatchObject({ code: 3, stdout: 'hello\n' });
    }
  }

  /** Beside the package there is nothing: no zod, and not even Node's types. */
  async function expectToTypeCheck(world: World, directory: string) {
    const consumer = `import { openSandbox, openTask, PolicyRefusal } from 'lea';
      export async function use(error: unknown): Promise<string | number | null> {
        await using sandbox = await openSandbox({ autonomy: 'supervised' });
        // @ts-expect-error
        await sandbox.exec(['ls'], { timeoutMs: '1' });
        // @ts-expect-error
        (await (await openTask('one')).apply()).outcome === 'merged';
        return error instanceof PolicyRefusal ? error.rule : (await sandbox.exec('ls')).exitCode;
      }`;
    const files = ['use.mts', 'use.cts'].map((name) => world.write(join(directory, name), consumer));
    const tsc = [process.execPath, join(CHECKOUT, 'node_modules/typescript/bin/tsc')];
    const flags = ['--noEmit', '--strict', '--module', 'node16', '--target', 'es2022'];
    const result = await world.spawn([...tsc, ...flags, ...files], { cwd: directory, input: '' }).done;
    expect(result).toMatchObject({ code: 0, stdout: '' });
  }

  test('from the tarball of a fresh clone', async () => {
    const world = newWorld();
    const cwd = await freshClone(join(world.root, 'clone'));
    const packed = await npm(world, ['pack', '--pack-destination', world.root], { cwd });
    expect(packed.code, packed.stderr).toBe(0);
    rmSync(cwd, { recursive: true });
    await expectToRun(await install(world, join(world.root, `lea-${version}.tgz`), true));
    await expectToTypeCheck(world, join(world.root, 'prefix/lib'));
  });

  test.for([true, false])('from a git URL, with --global=%s', FULL, async (global) => {
    await expectToRun(await install(newWorld(), `git+file://${origin}`, global));
  });
});

test("the CI guide's script runs, and a second job takes the agent from the cache", FULL, async () => {
  const [, written] = /```sh\n(.*?)```/s.exec(readFileSync(join(CHECKOUT, 'docs/guides/ci.md'), 'utf8'));
  // As the guide says for a runner with no engine.
  const script = written.replace(/^ *docker .*\n/gm, '').replaceAll('images.tar', 'agents.tar');
  const [first, second] = [newWorld('bubblewrap'), newWorld('bubblewrap')];
  const packed = await npm(first, ['pack', '--pack-destination', first.workspace], {
    cwd: await freshClone(join(first.root, 'clone')),
  });
  expect(packed.code, packed.stderr).toBe(0);
  first.write('package.json', JSON.stringify({ scripts: { test: 'echo "tested in $HOME"' } }));
  const job = async (world: World) => {
    const result = await world.spawn(['bash', '-ec', script], { input: '' }).done;
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining('tested in /lea/home') });
    return result.stderr;
  };

  expect(await job(first)).toMatch(/installing claude/i);
  for (const name of ['app', '.cache/lea-ci'])
    cpSync(join(first.home, name), join(second.home, name), { recursive: true });
  expect(await job(second)).not.toMatch(/installing claude/i);
});

test.for([
  { shell: ['bash', '--norc'], load: 'eval "$(lea completion bash)"' },
  { shell: ['zsh', '-f'], load: 'autoload compinit; compinit -u; eval "$(lea completion zsh)"' },
  { shell: ['fish', '--no-config'], load: 'lea completion fish | source' },
])('Tab completes in $shell.0', async ({ shell: [shell, ...flags], load }) => {
  const world = new World();
  const lea = world.program;
  const bin = dirname(world.write(join(world.root, 'bin/lea'), `#!/bin/sh\nexec ${lea} "$@"\n`, 0o755));
  world.write('settings.yaml', '');
  world.program = shell;
  const terminal = await openTerminal(world, flags, { PATH: `${bin}:${world.env.PATH}` });
  world.program = lea;
  await terminal.type(`${load}; echo load''ed\n`);
  await terminal.sees('loaded');
  for (const [keys, line] of [
    ['lea conf\t', 'lea config'],
    ['ch\t', 'lea config check'],
    ['--back\t', 'check --backend'],
    ['do\t', '--backend docker'],
    ['--backend=au\t', '--backend=auto'],
    ['--config sett\t', '--config settings.yaml'],
  ]) {
    await terminal.press('-l', '--', keys);
    await terminal.sees(line);
  }
});
