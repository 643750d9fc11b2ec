import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { WORKSTATION_ADDRESS } from '../support/testbed.ts';
import { testEach } from '../support/tiers.ts';
import { BACKENDS, CLUSTER, World } from '../support/world.ts';

const DEV_SERVER = `
  const server = http.createServer((request, response) => {
    const hash = crypto.createHash('sha256');
    request.on('data', (chunk) => hash.update(chunk)).on('end', () => response.end(hash.digest('hex')));
  });
  server.on('upgrade', (request, socket) => {
    socket.write('HTTP/1.1 101 Switching Protocols\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n\\r\\n');
    socket.pipe(socket);
  });
  server.listen(3000, '127.0.0.1', () => console.log('ready'));
  process.stdin.resume().on('end', () => process.exit());`;

async function takePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { port: server.address().port, free: () => once(server.close(), 'close') };
}

const digestOf = (body: Buffer) => createHash('sha256').update(body).digest('hex');
const post = async (url: string, body: Buffer) => (await fetch(url, { method: 'POST', body })).text();

testEach([...BACKENDS, CLUSTER.backend, 'gvisor'], BACKENDS)(
  "on %s, a dev server comes to both of the host's loopbacks and nowhere else",
  async (backend) => {
    const world = new World({ backend });
    const [published, forwarded] = [await takePort(), await takePort()];
    const args = ['run', '--publish', `${published.port}:3000`, 'node', '-e', DEV_SERVER];
    expect(await world.lea(['forward', '3000'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(world.task ? 'has no task named' : '--publish'),
    });
    expect(await world.lea(args)).toMatchObject({
      code: 125,
      stdout: '',
      stderr: expect.stringContaining('is in use'),
    });
    await Promise.all([published.free(), forwarded.free()]);

    const run = world.start(args);
    await expect.poll(run.stdout).toContain('ready');
    const body = Buffer.alloc(8 * 2 ** 20, 'lea');
    for (const host of ['127.0.0.1', '[::1]']) {
      expect(await post(`http://${host}:${published.port}/`, body)).toBe(digestOf(body));
    }
    await expect(post(`http://${WORKSTATION_ADDRESS}:${published.port}/`, body)).rejects.toThrow();

    const forward = world.start(['forward', `${forwarded.port}:3000`]);
    await expect.poll(forward.stdout).toContain(`http://localhost:${forwarded.port}`);
    const socket = connect(forwarded.port, '127.0.0.1').on('error', () => {});
    socket.write('GET /hot HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n');
    expect(String(await once(socket, 'data'))).toContain('101');
    socket.write('reload');
    expect(String(await once(socket, 'data'))).toBe('reload');

    run.child.stdin.end();
    expect((await run.done).code).toBe(0);
    await expect(post(`http://127.0.0.1:${published.port}/`, body)).rejects.toThrow();
  },
);
