import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { buffer, text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { hostConnector } from '../../../src/monitor/host-ports.ts';
import { dialLoopback, serveBridge } from '../../../src/protocol/bridge-end.ts';
import { Bridges } from '../../../src/protocol/bridges.ts';
import { route } from '../support/policy.ts';
import { startProxy } from '../support/proxy.ts';

async function listen(handler) {
  const server = createServer({ allowHalfOpen: true }, handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

async function bridgeTo(openPort: number) {
  const bridges = new Bridges();
  const monitor = connect(await listen((stream) => bridges.accept(stream)), '127.0.0.1');
  onTestFinished(() => void monitor.destroy());
  await serveBridge(
    monitor,
    hostConnector(() => [openPort]),
  );
  return bridges;
}

it('carries several connections whole, through a half-close', async () => {
  const port = await listen((socket) => socket.pipe(socket));
  const bridges = await bridgeTo(port);
  const payloads = [randomBytes(2 ** 22), randomBytes(10), randomBytes(2 ** 20)];

  const echoes = await Promise.all(payloads.map(async (payload) => buffer((await bridges.dial(port)).end(payload))));

  expect(echoes.map((echo, index) => echo.equals(payloads[index]))).toEqual([true, true, true]);
});

it('does not connect a port that is not open, whatever the proxy asks', async () => {
  let reached = false;
  const port = await listen(() => {
    reached = true;
  });
  const bridges = await bridgeTo(port + 1);

  await expect(bridges.dial(port)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  expect(reached).toBe(false);
});

it("carries the forwarder's calls to a provider on the host", async () => {
  const provider = createHttpServer((request, response) => response.end(`asked as ${request.headers.host}`));
  const port = await listen((socket) => provider.emit('connection', socket));
  const bridges = await bridgeTo(port);
  const routes = { local: route(`http://localhost:${port}`, { keyless: true }) };
  const proxy = await startProxy({
    policy: { routes },
    upstream: createServer(),
    dialHost: (asked) => bridges.dial(asked),
  });

  for (const _turn of [1, 2]) {
    expect(await text(await proxy.call('/local/v1/messages', { method: 'POST' }, '{}'))).toBe(
      `asked as localhost:${port}`,
    );
  }
});

it("takes a run's connection to that run's loopback, and any other to the first that has the port", async () => {
  const bridges = new Bridges();
  for (const run of ['closed', 'one', 'two']) {
    const server = await listen((socket) => socket.end(run));
    const guest = connect(await listen((stream) => bridges.accept(stream, run)), '127.0.0.1');
    onTestFinished(() => void guest.destroy());
    await serveBridge(guest, async () => (run === 'closed' ? undefined : dialLoopback(server)));
  }
  await expect.poll(() => bridges.size).toBe(3);

  expect(await text(await bridges.dial(3000, 'two'))).toBe('two');
  expect(await text(await bridges.dial(3000))).toBe('one');
  await expect(bridges.dial(3000, 'closed')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
});

it('forgets a bridge whose far end has left without ever being used', async () => {
  const bridges = new Bridges();
  const guest = connect(await listen((stream) => bridges.accept(stream)), '127.0.0.1');
  await expect.poll(() => bridges.size).toBe(1);

  guest.destroy();

  await expect.poll(() => bridges.size).toBe(0);
});
