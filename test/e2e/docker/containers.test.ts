import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { messagesModel, startProvider } from '../support/provider.ts';
import { docker, exec, INSTALLED } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { ORDINARY, ROOT, World } from '../support/world.ts';

const CONFINED = { CapDrop: ['ALL'], CapAdd: null, Privileged: false, ReadonlyRootfs: true };

describe.each([ROOT, ORDINARY])('launched by uid $uid', (user) => {
  test('the agent is confined and limited, on the internal network alone', async () => {
    const world = new World({ user });
    await world.lea(['run', 'true']);

    const { Config, HostConfig, NetworkSettings } = await world.inspect('agent');
    const network = await world.inspect('internal');
    expect(Config.User).toBe(`${user.uid}:${user.gid}`);
    expect(HostConfig).toMatchObject({ ...CONFINED, Init: false, Dns: ['192.0.2.1'], PidsLimit: 16384 });
    expect(HostConfig.NanoCpus).toBe(availableParallelism() * 0.75e9);
    expect(HostConfig.Memory).toBe(Math.round(totalmem() / 2));
    expect(Object.keys(NetworkSettings.Networks)).toEqual([network.Name]);
    expect(network).toMatchObject({ Internal: true, EnableIPv6: false });
    expect(network.Options['com.docker.network.bridge.gateway_mode_ipv4']).toBe('isolated');
  });

  test('the proxy is confined, is not root, and listens on the internal network only', async () => {
    const world = new World({ user });
    await world.lea(['run', 'true']);

    const { Config, HostConfig, NetworkSettings, State } = await world.inspect('proxy');
    expect(Config.User).toBe(user.uid === 0 ? '65532:65532' : `${user.uid}:${user.gid}`);
    expect(HostConfig).toMatchObject({ ...CONFINED, Init: true, PidsLimit: 256, Memory: 512 * 2 ** 20 });
    expect(HostConfig.SecurityOpt).toContain('no-new-privileges');
    expect(Object.keys(NetworkSettings.Networks)).toHaveLength(2);
    const { IPAddress } = NetworkSettings.Networks[(await world.inspect('internal')).Name];
    const listening = await exec('nsenter', [`--net=/proc/${State.Pid}/ns/net`, 'ss', '-Hltn']);
    expect(listening.match(/\S+:8415/g)).toEqual(Array(8).fill(`${IPAddress}:8415`));
    // Without it, a sustained rate of connections falls to a fifth.
    for (const { Pid } of [State, (await world.inspect('agent')).State])
      expect(await exec('nsenter', [`--net=/proc/${Pid}/ns/net`, 'sysctl', '-n', 'net.ipv4.tcp_tw_reuse'])).toBe('1');
  });
});

test('the image has the tools, and no way to become another user', async () => {
  const world = new World({ env: { LANG: 'de_DE.UTF-8' } });
  const result = await world.inside(`set -e
    for tool in git gh glab curl rg pnpm python3 make nano vi; do $tool --version >/dev/null; done
    echo 'int main(void) { return 0; }' | cc -x c -o /tmp/built - && /tmp/built
    locale charmap; command -v sudo`);
  expect(result).toMatchObject({ code: 0, stdout: 'UTF-8\n/lea/guest/bin/sudo\n' });
  expect(result.stderr).not.toMatch(/locale/);

  const { Image } = await world.inspect('agent');
  expect(
    await docker('run', '--rm', '--network=none', Image, 'find', '/', '-xdev', '-type', 'f', '-perm', '/6000'),
  ).toBe('');
});

test('after a turn of Claude Code, the key is in nothing that the engine keeps', async () => {
  const provider = await startProvider(messagesModel({ name: 'Bash', input: { command: 'touch made' } }));
  const world = new World({ agents: true, env: provider.env });
  expect((await world.lea(['claude', '-p', 'Go.'])).code).toBe(0);
  expect(provider.calls.at(-1).headers['x-api-key']).toBe(provider.key);

  for (const role of ['agent', 'proxy']) {
    const container = await world.inspect(role);
    const kept = [
      JSON.stringify(container),
      await docker('history', '--no-trunc', container.Image),
      await docker('top', container.Id, '-eo', 'pid,args'),
      container.LogPath && readFileSync(container.LogPath, 'utf8'),
      readFileSync(`/proc/${container.State.Pid}/environ`, 'utf8'),
    ];
    expect(kept.join()).not.toContain(provider.key);
  }
  const searched = await world.onHost('grep -rlF "$ANTHROPIC_API_KEY" "$LEA_HOME/state/sandboxes" "$HOME"');
  expect(searched).toMatchObject({ code: 1, stdout: '' });
});

test('an agent that is installed while a sandbox runs appears in it, with no restart', FULL, async () => {
  const world = new World({ env: { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS } });
  await world.occupy();
  const before = await world.inspect('agent');

  const result = await world.lea(['claude', '--version']);

  expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('installing Claude Code') });
  expect(result.stdout).toMatch(/^\d+\.\d+\.\d+ \(Claude Code\)/);
  expect((await world.inspect('agent')).State.StartedAt).toBe(before.State.StartedAt);
});

test('an upgrade leaves a busy sandbox alone, replaces an idle one, and rebuilds only the image that changed', async () => {
  const world = new World();
  const busy = await world.occupy();
  const before = await world.inspect('proxy');
  const dist = join(world.root, 'upgraded/dist');
  cpSync(INSTALLED, join(world.root, 'upgraded'), { recursive: true });
  appendFileSync(join(dist, 'proxy.cjs'), `// ${world.root}\n`);
  const build = readFileSync(join(dist, '.sources'), 'utf8');
  for (const path of ['lea.cjs', 'monitor.cjs'].map((name) => join(dist, name))) {
    writeFileSync(path, readFileSync(path, 'utf8').replaceAll(build, 'another'));
  }
  world.program = join(dist, 'lea.cjs');

  expect(await world.lea(['run', 'true'])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('another version'),
  });
  expect((await world.inspect('proxy')).Id).toBe(before.Id);

  busy.child.stdin.end();
  await busy.done;
  const { code, stderr } = await world.lea(['run', 'true']);
  expect(code).toBe(0);
  expect(stderr).toContain('building the proxy image');
  expect(stderr).not.toContain('building the agent image');
  const { Config } = await world.inspect('proxy');
  onTestFinished(() => docker('rmi', '--force', Config.Image));
  expect(Config.Image).not.toBe(before.Config.Image);
});

test('a killed proxy comes back by itself, with its key', async () => {
  const provider = await startProvider((_call, response) => response.end('answered'));
  const world = new World({ env: provider.env });
  const script =
    'echo ready; read; curl -s --retry 20 --retry-all-errors --retry-delay 1 -d {} $ANTHROPIC_BASE_URL/v1/messages';
  const run = world.start(['run', 'bash', '-c', script]);
  await expect.poll(run.stdout).toContain('ready');

  process.kill((await world.inspect('proxy')).State.Pid, 'SIGKILL');
  await expect.poll(async () => (await world.inspect('proxy')).RestartCount).toBe(1);
  run.child.stdin.end('\n');

  expect((await run.done).stdout).toContain('answered');
  expect(provider.calls[0].headers['x-api-key']).toBe(provider.key);
});

test('an idle sandbox ends by itself, and takes nothing else with it', async () => {
  const [world, neighbour] = [new World({ config: { idleMinutes: 0.02 } }), new World()];
  await Promise.all([world.lea(['run', 'true']), neighbour.lea(['run', 'true'])]);
  const stranger = await docker('create', '--name', `lea-stranger-${process.pid}`, 'node:24-trixie-slim');
  onTestFinished(() => docker('rm', stranger));

  for (const role of ['agent', 'proxy', 'internal', 'egress']) {
    const count = async () => (await world.inspect(role).catch(() => 'going')) && 'there';
    await expect.poll(count, { timeout: 60_000, interval: 500 }).toBeUndefined();
  }
  expect((await neighbour.inspect('agent')).State.Running).toBe(true);
  expect(await docker('ps', '-aq', '--no-trunc')).toContain(stranger);
});
