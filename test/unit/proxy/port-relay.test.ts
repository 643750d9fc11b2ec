import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { BRIDGE_PURPOSE, serveBridge } from '../../../src/protocol/bridge-end.ts';
import { Bridges } from '../../../src/protocol/bridges.ts';
import { Connections } from '../../../src/proxy/connections.ts';
import { PortRelay } from '../../../src/proxy/port-relay.ts';
import { scratch } from '../support/files.ts';

async function connectTo(accept) {
  const path = join(scratch(), 's');
  const server = createServer(accept).listen(path);
  const socket = connect(path);
  onTestFinished(() => {
    socket.destroy();
    server.close();
  });
  await once(socket, 'connect');
  return socket;
}

test('a stop cuts a forwarded port and keeps it closed', async () => {
  let isOpen = true;
  const connections = new Connections();
  const portRelay = new PortRelay(connections, () => isOpen);
  await serveBridge(await connectTo((far) => portRelay.acceptGuest(far, undefined)), async () => new PassThrough());
  const monitor = await connectTo((far) => portRelay.acceptMonitor(far));
  await new Promise((sent) => monitor.write(BRIDGE_PURPOSE.wantsSandbox, sent));
  const bridges = new Bridges();
  bridges.accept(monitor);

  const stream = await bridges.dial(3000);
  stream.write('echo');
  expect(String(await once(stream, 'data'))).toBe('echo');
  isOpen = false;
  connections.review();
  await expect.poll(() => stream.destroyed || stream.readableEnded).toBe(true);
  await expect(bridges.dial(3000)).rejects.toThrow('nothing listens');
});
