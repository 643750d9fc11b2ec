import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fullUnless, testEach } from '../support/tiers.ts';
import { BACKENDS, BUBBLEWRAP, CLUSTER, DOCKER, EVERYWHERE, World } from '../support/world.ts';

async function onHostLoopback(handler) {
  const server = createServer({ allowHalfOpen: true }, (socket) => handler(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { server, port: server.address().port };
}

testEach([...EVERYWHERE, CLUSTER], [DOCKER, BUBBLEWRAP])(
  "on $backend, as $who, an opened port is the host's, and no other port is",
  async (where) => {
    const echo = await onHostLoopback((socket) => socket.pipe(socket));
    const other = await onHostLoopback((socket) => socket.end('reached\n'));
    const world = new World({ ...where, config: { egress: { hostPorts: [echo.port] } } });

    const { stdout } = await world.inside(`head -c 20M /dev/urandom >/tmp/sent
    node -e 'process.stdin.pipe(net.connect(${echo.port}, "localhost")).pipe(process.stdout)' </tmp/sent | cmp - /tmp/sent && echo whole
    cat 2>/dev/null </dev/tcp/127.0.0.1/${other.port} || echo closed
    for host in localhost 127.0.0.1; do curl -s --noproxy '' $host:${other.port}; done`);

    expect(stdout.trim().split('\n')).toEqual([
      'whole',
      'closed',
      expect.stringContaining(`lea egress allow --host-port ${other.port}`),
      expect.stringContaining('lea refused 127.0.0.1'),
    ]);
  },
);

describe.each(BACKENDS)('on %s', (backend) => {
  test("psql reaches the host's Postgres as soon as its port is allowed, and not after it is denied", {
    ...fullUnless(backend === 'bubblewrap'),
    timeout: 300_000,
  }, async () => {
    const world = new World({
      backend,
      config: backend === 'docker' ? { image: { packages: ['postgresql-client'] } } : undefined,
    });
    // Postgres wants a user that the system knows.
    const owner = new World({ user: { uid: 65534, gid: 65534 } });
    const programs = join('/usr/lib/postgresql', readdirSync('/usr/lib/postgresql').at(-1), 'bin');
    const { server, port } = await onHostLoopback(() => {});
    server.close();
    await owner.spawn([join(programs, 'initdb'), '--no-sync', '-U', 'shop', 'data']).done;
    const postgres = owner.spawn([
      join(programs, 'postgres'),
      '-D',
      'data',
      '-h',
      '127.0.0.1',
      '-k',
      '',
      '-p',
      String(port),
    ]);
    onTestFinished(() => postgres.child.kill('SIGINT') && postgres.done.then(() => {}));
    await expect.poll(postgres.stderr).toContain('ready to accept connections');

    const query = `psql -h localhost -p ${port} -U shop postgres -Atc 'select 6 * 7' 2>/dev/null || echo refused`;
    const run = world.start(['run', 'bash', '-c', `for turn in 1 2 3; do ${query}; read; done`]);
    await expect.poll(run.stdout, { timeout: 240_000 }).toBe('refused\n');

    expect((await world.lea(['egress', 'allow', '--host-port', String(port)])).code).toBe(0);
    run.child.stdin.write('\n');
    await expect.poll(run.stdout).toBe('refused\n42\n');

    expect((await world.lea(['egress', 'deny', '--host-port', String(port)])).code).toBe(0);
    run.child.stdin.end('\n');
    expect((await run.done).stdout).toBe('refused\n42\nrefused\n');
  });
});
