import { once } from 'node:events';
import { chmodSync, existsSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { Engine } from '../../../src/backends/docker/engine.ts';
import { lockMount } from '../../../src/backends/docker/locks.ts';
import { raiseLocks } from '../support/locks.ts';
import { FULL, testEach } from '../support/tiers.ts';
import { BACKENDS, ORDINARY, World } from '../support/world.ts';

const SOCKET = process.env.DOCKER_HOST.replace('unix://', '');
const ON = { LEA_LOCKSQL: '1', LEA_LOCKMQ: '1' };
const GOOD = { crm: { type: 'locksql' }, shop: { type: 'locksql' }, events: { type: 'lockmq' } } as const;
const TRY_WRITE = 'touch .lockfamily/x 2>/dev/null || mv .lockfamily moved 2>/dev/null || echo read-only';
const HELLO = JSON.stringify({
  jsonrpc: '2.0',
  id: 1,
  method: 'initialize',
  params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'test', version: '1' } },
});

testEach(['docker', 'gvisor'], ['docker'])('only confirmed locks get a socket, on %s', async (backend) => {
  const world = new World({ backend, env: ON });
  const { publish, serve, volumeOf } = await raiseLocks(world, {
    ...GOOD,
    home: { type: 'locksql', labels: { role: 'home' } },
    foreign: { type: 'locksql', labels: { workspace: '/srv/other' } },
    bound: { type: 'locksql', options: ['--opt=type=none', '--opt=o=bind', `--opt=device=${world.mkdir('data')}`] },
    gone: { type: 'locksql', isMissing: true },
    off: { type: 'locklog' },
  });

  const first = await world.inside(TRY_WRITE);
  expect(first).toMatchObject({ stdout: 'read-only\n', stderr: expect.stringMatching(/there is no .*up.json/) });
  expect(statSync(join(world.workspace, '.lockfamily'))).toMatchObject(ORDINARY);

  const image = (await world.inspect('agent')).Config.Image;
  await serve(image, Object.keys(GOOD));
  publish();
  const { stdout, stderr } = await world.inside(`
    for lock in /run/locksql/* /run/lockmq; do node -e 'net.connect(process.argv[1]).pipe(process.stdout)' $lock/console.sock; done
    echo /run/lock?* /run/locksql/* $LEA_LOCKSQL_INSTANCES \${LEA_LOCKMQ_INSTANCES-none} $(id -u lockmq)
    touch /run/lockmq/x 2>&1
    read -r answer < <(echo '${HELLO}' | sh /lea/mcp.sh); echo "$answer"`);

  expect(stdout.split('\n'), stderr).toEqual([
    'crm',
    'shop',
    'events',
    '/run/lockmq /run/locksql /run/locksql/crm /run/locksql/shop crm,shop none 10011',
    expect.stringMatching(/Read-only file system|Permission denied/),
    expect.stringContaining('Pass `--instance NAME` to every locksql command, where NAME is one of: crm, shop.'),
    '',
  ]);
  expect(stderr).toMatch(
    /bound gets no.*other files\n.*foreign gets no.*workspace=.*\n.*gone gets no.*no volume.*\n.*home gets no.*role=socket/,
  );
  const volumes = (await world.inspect('agent')).Mounts.filter(({ Type }) => Type === 'volume');
  expect(volumes.map(({ Name, RW }) => [Name, RW]).sort()).toEqual(
    ['crm', 'events', 'shop'].map((name) => [volumeOf(name), false]),
  );

  // As if the volume had gone between its confirmation and the start.
  const Mounts = [lockMount({ tool: 'locksql', instance: 'gone', volume: volumeOf('gone') })];
  const late = {
    name: volumeOf('late'),
    Image: image,
    Entrypoint: ['true'],
    HostConfig: { Mounts, NetworkMode: 'none' },
  };
  const engine = new Engine(SOCKET);
  onTestFinished(() => engine.removeContainer(late.name));
  await expect(engine.createContainer(late).then((id) => engine.startContainer(id))).rejects.toThrow(
    'lea-never-creates',
  );
  expect(await engine.inspectVolume(volumeOf('gone'))).toBeUndefined();
});

testEach(BACKENDS, ['bubblewrap'])(
  '.lockfamily is read-only with no tool on, once %s has started again',
  async (backend) => {
    const world = new World({ backend });
    const earlier = await world.occupy();
    expect(existsSync(join(world.workspace, '.lockfamily'))).toBe(false);
    world.mkdir('.lockfamily');

    expect(await world.inside('true')).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/\.lockfamily, which is new/),
    });
    earlier.child.stdin.end();
    await earlier.done;
    expect(await world.inside(TRY_WRITE)).toMatchObject({ stdout: 'read-only\n', stderr: '' });
  },
);

test('a backend without volumes refuses a tool by name', async () => {
  const { code, stderr } = await new World({ backend: 'bubblewrap', env: ON }).inside('true');

  expect({ code, stderr }).toEqual({ code: 125, stderr: expect.stringContaining('cannot give locksql, lockmq') });
});

test('Codex lists a server for each lock, and a doubtful up.json takes them away', FULL, async () => {
  const world = new World({ env: ON, agents: true });
  const { publish } = await raiseLocks(world, GOOD);
  const path = publish();
  const expectIgnored = async (why: string) =>
    expect(await world.inside('test -e /run/locksql')).toMatchObject({ code: 1, stderr: expect.stringContaining(why) });

  const { stdout, stderr } = await world.lea(['codex', 'mcp', 'list']);
  expect(stdout, stderr).toMatch(
    /lea +\/bin\/sh.*\nlockmq +lockmq +mcp .*\nlocksql-crm +locksql +mcp --instance crm .*\nlocksql-shop +locksql +mcp --instance shop /,
  );

  const busy = await world.occupy();
  chmodSync(path, 0o664);
  expect(await world.inside('true')).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('the locks that are confirmed'),
  });
  busy.child.stdin.end();
  await busy.done;
  await expectIgnored('others can write it');
  chmodSync(path, 0o644);
  publish({ workspace: '/srv/other' });
  await expectIgnored('it names another workspace');
  renameSync(publish(), `${path}.real`);
  symlinkSync(`${path}.real`, path);
  await expectIgnored('it is a link');
});

test('gVisor without --host-uds=open is refused', FULL, async () => {
  const world = new World({ backend: 'gvisor', env: ON });
  // The testbed's gVisor has the flag, so the real engine's answers are passed on without it.
  const server = createServer(async ({ url }, response) => {
    const [reply] = await once(get({ socketPath: SOCKET, path: url }), 'response');
    const body = (await text(reply)).replace('"--host-uds=open",', '');
    response.writeHead(reply.statusCode, { 'content-type': 'application/json' }).end(body);
  });
  const path = join(world.root, 'engine.sock');
  await once(server.listen(path).unref(), 'listening');
  chmodSync(path, 0o666);

  const { code, stderr } = await world.inside('true', { env: { DOCKER_HOST: `unix://${path}` } });

  expect({ code, stderr }).toEqual({
    code: 125,
    stderr: expect.stringMatching(/runsc lacks it.*Add --host-uds=open/s),
  });
});
