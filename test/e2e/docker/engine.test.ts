import { once } from 'node:events';
import { chmodSync, existsSync } from 'node:fs';
import { createServer, request as send } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { docker, exec } from '../support/testbed.ts';
import { ROOT, World } from '../support/world.ts';

const SOCKET = process.env.DOCKER_HOST.replace('unix://', '');

/** The real engine, seen through a socket that alters what is said to it or by it. For refusals only. */
async function alteredEngine(world: World, { asked = (body) => body, answered = (body) => body }) {
  const server = createServer(async (request, response) => {
    const { 'content-length': _length, ...headers } = request.headers;
    const outgoing = send({ socketPath: SOCKET, method: request.method, path: request.url, headers });
    const [reply] = await once(outgoing.end(asked(await text(request))), 'response');
    response.writeHead(reply.statusCode, { 'content-type': 'application/json' }).end(answered(await text(reply)));
  });
  const path = join(world.root, 'engine.sock');
  await once(server.listen(path).unref(), 'listening');
  chmodSync(path, 0o666);
  return { DOCKER_HOST: `unix://${path}` };
}

test.each([
  [
    'an old engine',
    { answered: (body) => body.replace(/"Version":"\d+/g, '"Version":"27') },
    'the engine is version 27',
  ],
  ['Podman', { answered: (body) => body.replace('"Name":"Engine"', '"Name":"Podman Engine"') }, 'the engine is Podman'],
  ['an unreadable version', { answered: (body) => body.replace(/"Version":"/g, '"Version":"dev') }, 'cannot be read'],
  [
    'an engine that drops the option',
    { asked: (body) => body.replace(/"[\w.]+":"isolated"/, '') },
    'lacks the isolated',
  ],
])('%s is refused, and nothing is left', async (_name, alteration, cause) => {
  const world = new World();

  const result = await world.lea(['run', 'touch', 'ran'], { env: await alteredEngine(world, alteration) });

  expect(result).toMatchObject({ code: 125, stderr: expect.stringContaining(cause) });
  expect(result.stderr).toContain('LEA_ALLOW_GATEWAY=1');
  expect(existsSync(join(world.workspace, 'ran'))).toBe(false);
  expect(await world.inspect('internal')).toBeUndefined();
});

test('a running sandbox whose bridge has gained a host address is refused', async () => {
  const world = new World();
  await world.lea(['run', 'true']);
  const { Id, IPAM } = await world.inspect('internal');
  const address = IPAM.Config[0].Subnet.replace(/\d+(?=\/)/, (last) => String(Number(last) + 1));
  await exec('ip', ['address', 'add', address, 'dev', `br-${Id.slice(0, 12)}`]);

  expect(await world.lea(['run', 'true'])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('holds the host address'),
  });
});

test('LEA_ALLOW_GATEWAY accepts a plain internal network, with a warning, for as long as it is set', async () => {
  const world = new World();

  const result = await world.lea(['run', '--quiet', 'true'], { env: { LEA_ALLOW_GATEWAY: '1' } });
  expect(result).toMatchObject({ code: 0, stderr: expect.stringMatching(/warning.*can reach services on this host/) });
  expect(await world.inspect('internal')).toMatchObject({
    Internal: true,
    IPAM: { Config: [{ Subnet: expect.any(String) }] },
  });
  expect(Object.values((await world.inspect('internal')).Options)).not.toContain('isolated');

  await world.lea(['run', 'true']);
  expect(Object.values((await world.inspect('internal')).Options)).toContain('isolated');
});

test("the subnet is clear of a VPN's routes, and the lack of any is explained", async () => {
  const world = new World({ user: ROOT });
  // Only the launcher gets these routes: they are in a network namespace of its own.
  const withRoutes = (...routes) =>
    world.onHost(`PATH=$PATH:/usr/sbin unshare --net sh -c 'ip link set lo up
      ${routes.map((route) => `ip route add ${route} dev lo table 52`).join('\n')}
      exec "$0" run true' "$0"`);

  const crowded = await withRoutes('172.16.0.0/12', '10.0.0.0/8');
  expect(crowded).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/No subnet is free.*\n.*docker network prune/),
  });

  expect((await withRoutes('44.0.0.0/8', '172.16.0.0/12', '10.213.0.0/16')).code).toBe(0);
  for (const role of ['internal', 'egress'])
    expect((await world.inspect(role)).IPAM.Config[0].Subnet).toMatch(/^10\.97\..*\/29$/);
});

test('the engine of a non-default context is found', async () => {
  const world = new World({ env: { DOCKER_HOST: undefined } });
  const client = { env: { PATH: process.env.PATH, HOME: world.home } };
  await exec('docker', ['context', 'create', 'vm', `--docker=host=unix://${SOCKET}`], client);
  await exec('docker', ['context', 'use', 'vm'], client);
  world.own(world.home);

  expect(await world.inside('echo found')).toMatchObject({ code: 0, stdout: 'found\n' });
});

test('a folder that the engine cannot see is reported', async () => {
  const world = new World({ user: ROOT });
  // A mount in a namespace of the launcher's own is as invisible to the engine as a folder that a VM does not share.
  const inUnshared = (directory) =>
    world.onHost(
      `unshare --mount sh -c 'mount -t tmpfs none "$PWD" && mkdir "$PWD/inner" && cd "$PWD/${directory}" && "$0" run true' "$0"`,
    );

  expect(await inUnshared('inner')).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('The engine cannot see'),
  });
  expect(await inUnshared('')).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('is empty inside the sandbox'),
  });
});

test("a network that has a sandbox's name but is not lea's is neither used nor removed", async () => {
  const world = new World();
  await world.lea(['run', 'true']);
  const { Name, IPAM } = await world.inspect('internal');
  await world.lea(['stop']);
  await docker('network', 'create', '--internal', `--subnet=${IPAM.Config[0].Subnet}`, Name);
  onTestFinished(() => docker('network', 'rm', Name));

  expect(await world.lea(['run', 'true'])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('lea did not make it'),
  });
  expect(await docker('network', 'ls')).toContain(Name);
});
