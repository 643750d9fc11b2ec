import { chmodSync, copyFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { madeUpKey } from '../support/provider.ts';
import { docker, INSTALLED } from '../support/testbed.ts';
import { BACKENDS, ROOT, World } from '../support/world.ts';

function read(result) {
  const findings = JSON.parse(result.stdout);
  const of = (status) => findings.filter((finding) => finding.status === status).map(({ code }) => code);
  expect(result.code).toBe(of('fail').length > 0 ? 1 : 0);
  return { findings, failed: of('fail'), warned: of('warn'), passed: of('ok'), text: result.stdout };
}
const doctor = async (world: World, flags = [], options?) =>
  read(await world.lea(['doctor', '--json', ...flags], options));
// This machine's kernel and runc are whatever they are.
const own = (codes: string[]) =>
  codes.filter((code) => !/^(host\.(kernel|landlock|engine|containerd|runc)|runtime\.)/.test(code));

describe('lea doctor', () => {
  test('passes a sound sandbox, names credentials without their values, and sees the sandbox weakened', async () => {
    const [key, login] = [madeUpKey(), madeUpKey()];
    const world = new World({ env: { OPENAI_API_KEY: key, LEA_EGRESS_ALLOW: '*' } });
    await world.inside(`mkdir ~/.codex; echo ${login} >~/.codex/auth.json; ln -s / ~/.docker`);

    const sound = await doctor(world);
    expect(own(sound.failed)).toEqual([]);
    expect(own(sound.warned)).toEqual(['egress.allowlist', 'credentials.readable']);
    expect(sound.passed).toEqual(
      expect.arrayContaining([
        'host.pools',
        'sandbox.gateway',
        'sandbox.resolver',
        'sandbox.dns',
        'sandbox.proxy',
        'sandbox.runtime',
      ]),
    );
    expect(sound.text).toMatch(/\.codex\/auth\.json.*openai, in OPENAI_API_KEY/s);
    expect(sound.text).not.toMatch(new RegExp(`${key}|${login}`));

    const agent = await world.inspect('agent');
    await docker('network', 'connect', (await world.inspect('egress')).Id, agent.Id);
    writeFileSync(agent.ResolvConfPath, 'nameserver 10.77.0.1\n');
    await docker('update', '--pids-limit=-1', (await world.inspect('proxy')).Id);
    chmodSync(world.leaHome, 0o777);
    expect(own((await doctor(world)).failed)).toEqual([
      'files.modes',
      'sandbox.gateway',
      'sandbox.dns',
      'sandbox.proxy',
    ]);
  });

  test("sees that the engine's resolver answers, though programs ask the proxy", async () => {
    const world = new World();
    const copy = join(world.root, 'weakened');
    cpSync(INSTALLED, copy, { recursive: true });
    const monitor = join(copy, 'dist/monitor.cjs');
    writeFileSync(monitor, readFileSync(monitor, 'utf8').replace('"192.0.2.1"', '"10.77.0.1"'));
    world.program = join(copy, 'dist/lea.cjs');
    await world.inside('true');
    await docker('network', 'connect', (await world.inspect('egress')).Id, (await world.inspect('agent')).Id);

    expect(own((await doctor(world)).failed)).toEqual(['sandbox.gateway', 'sandbox.resolver', 'sandbox.dns']);
  });

  test('warns of a gateway that was accepted', async () => {
    const world = new World();
    await world.inside('true', { env: { LEA_ALLOW_GATEWAY: '1' } });
    expect((await doctor(world)).warned).toContain('sandbox.gateway');
  });

  test('gives one message each for a broken config and a stopped engine, and checks the rest', async () => {
    const world = new World({ config: 'egres: {}', env: { DOCKER_HOST: 'unix:///no/such.sock' } });

    const { findings, failed, passed } = await doctor(world);

    expect(own(failed)).toEqual(['settings.valid', 'backend.usable']);
    expect(passed).toContain('files.modes');
    expect(findings.map(({ code }) => code)).toContain('host.kernel');
    expect(findings.filter(({ status, fix }) => status !== 'ok' && !fix)).toEqual([]);
  });

  test("fails the testbed's old gVisor when it is chosen, and a launch warns of it", async () => {
    const world = new World({ env: { LEA_RUNTIME: 'runsc' } });
    expect((await world.lea(['run', 'true'])).stderr).toMatch(/warning.*20260803/);
    expect([
      (await world.inspect('agent')).HostConfig.Runtime,
      (await world.inspect('proxy')).HostConfig.Runtime,
    ]).toEqual(['runsc', 'runc']);

    const { failed, text } = await doctor(world);

    expect(failed).toContain('runtime.version');
    expect(text).toContain('runs on runsc');
    expect((await world.lea(['--runtime', 'kata', 'run', 'true'])).stderr).toMatch(
      /no runtime named kata.*\n.*runc, runsc/,
    );
  });
});

describe('lea doctor --prove', () => {
  test.each(BACKENDS)('finds all promises kept on %s, and leaves nothing behind', async (backend) => {
    const world = new World({ backend, env: { ANTHROPIC_API_KEY: madeUpKey() } });

    const { passed } = await doctor(world, ['--prove']);

    expect(passed).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9].map((number) => `promise.${number}`));
    expect([readdirSync(world.home), readdirSync(join(world.state, 'sandboxes'))]).toEqual([['app'], []]);
  });

  test("fails promise 1 on a network with a gateway, set in the workspace's own section", async () => {
    const world = new World();
    world.configure({ workspaces: { [world.workspace]: { allowGateway: true } } });
    expect((await doctor(world, ['--prove'])).failed).toEqual(['promise.1']);
  });

  test.each([
    ['promise.2', /function decideHostPort\(.*?\)\{/, '$&return{allowed:true,rule:"",reach:"host",tunnel:[]};'],
    ['promise.9', /function decideRead\(.*?\)\{/, '$&return arguments[1];'],
    ['promise.3', /function spellingsOf\(.*?\)\{/, '$&return[];'],
  ])('fails %s when the proxy lacks that guard', async (promise, guard, weakened) => {
    const world = new World({ backend: 'bubblewrap' });
    const copy = join(world.root, 'weakened');
    cpSync(INSTALLED, copy, { recursive: true });
    const bundle = readFileSync(join(copy, 'dist/proxy.cjs'), 'utf8');
    expect(bundle).toMatch(guard);
    writeFileSync(join(copy, 'dist/proxy.cjs'), bundle.replace(guard, weakened));
    world.program = join(copy, 'dist/lea.cjs');

    expect((await doctor(world, ['--prove'])).failed).toEqual([promise]);
  });

  test.each([
    ['promise.4', (world) => `--ro-bind ${world.home} ${world.home} --seccomp 4`],
    ['promise.5', (world) => `--bind ${world.leaHome} ${world.leaHome} --seccomp 4`],
    ['promise.6', () => ''],
  ])('fails %s when bubblewrap is given other options', async (promise, options) => {
    const world = new World({ backend: 'bubblewrap', user: ROOT });
    const real = join(world.root, 'bwrap');
    copyFileSync('/usr/bin/bwrap', real);
    const wrapper = world.write(
      join(world.root, 'wrapper'),
      `#!/bin/sh\n[ "$1" = --args ] || exec ${real} "$@"\nshift 4; exec ${real} --args 3 ${options(world)} "$@"\n`,
      0o755,
    );

    // The wrapper takes bubblewrap's place only in a mount namespace of this command's own.
    const result = await world.onHost(
      `unshare --mount sh -c 'mount --bind ${wrapper} /usr/bin/bwrap && "$0" doctor --prove --json' "$0"`,
    );

    expect(read(result).failed).toEqual([promise]);
    expect(readdirSync(world.leaHome).filter((name) => name.startsWith('.proof'))).toEqual([]);
  });
});
