import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { docker, exec } from '../support/testbed.ts';
import { FULL } from '../support/tiers.ts';
import { World } from '../support/world.ts';

// An account that every Debian has, since newuidmap wants one.
const DAEMON = { uid: 1, gid: 1 };

test('a rootless engine is found, and files made inside belong to the user', {
  ...FULL,
  timeout: 300_000,
}, async () => {
  const world = new World({ user: DAEMON, env: { DOCKER_HOST: undefined } });
  const runtime = world.mkdir(join(world.root, 'run'));
  world.env.XDG_RUNTIME_DIR = runtime;
  const ranges = world.write(join(world.root, 'ranges'), 'daemon:200000:65536\n');
  const rootless = ['rootlesskit', '--net=slirp4netns', '--copy-up=/etc', '--copy-up=/run', '--propagation=rslave'];
  const daemon = ['sh', '-c', 'rm -f /run/docker* /run/containerd /run/xtables.lock; exec dockerd'];
  // What a desktop gives every user, in a mount namespace of this engine's own: id ranges and a tun device.
  const grant = `mount --bind "$0" /etc/subuid && mount --bind "$0" /etc/subgid &&
    mount -t tmpfs none /dev/net && mknod -m 666 /dev/net/tun c 10 200 && exec "$@"`;
  const command = world.asUser([...rootless, ...daemon], { PATH: process.env.PATH });
  const engine = spawn('unshare', ['--mount', 'sh', '-c', grant, ranges, ...command], { stdio: 'ignore' });
  onTestFinished(async () => {
    await world.lea(['stop', '--all']);
    if (engine.kill()) await once(engine, 'exit');
  }, 60_000);
  const host = `--host=unix://${runtime}/docker.sock`;
  await expect.poll(() => docker(host, 'info').catch(String), { timeout: 40_000 }).toContain('rootless');

  // To spare a full build, that engine gets the proxy's small image under both names, with the guest added.
  const neighbour = new World();
  await neighbour.lea(['run', 'true']);
  const [agent, proxy] = [await neighbour.inspect('agent'), await neighbour.inspect('proxy')];
  await exec('bash', ['-ec', 'docker export "$1" | docker "$0" import - "$2"', host, proxy.Id, proxy.Config.Image]);
  const scratch = await docker(host, 'create', proxy.Config.Image, 'true');
  for (const name of ['guest', 'node']) {
    await docker('cp', `${agent.Id}:/lea/${name}`, world.mkdir(join(world.root, 'context')));
    await docker(host, 'cp', join(world.root, 'context', name), `${scratch}:/lea`);
  }
  await docker(host, 'commit', scratch, agent.Config.Image);

  const result = await world.inside(`whoami | tee made ~/made; exec 3<>/dev/tcp/lea-proxy/8415
    printf 'CONNECT example.org:443 HTTP/1.1\\r\\nHost: example.org\\r\\n\\r\\n' >&3; head -1 <&3
    exec 3<>/dev/tcp/example.org/80; printf 'GET / HTTP/1.1\\r\\nHost: example.org\\r\\n\\r\\n' >&3; head -1 <&3`);

  expect(result, result.stderr).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^daemon\n(HTTP\/1.1 403 lea refused example.org.*\r\n){2}$/),
  });
  expect(statSync(join(world.workspace, 'made'))).toMatchObject(DAEMON);
  expect(readFileSync(join(world.workspace, 'made'), 'utf8')).toBe('daemon\n');
});
