import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { carryInBulk, ReadBuffers } from '../../../src/proxy/bulk.ts';
import { splice } from '../../../src/system/splice.ts';

const MIB = 1024 ** 2;

async function listen(serve) {
  const server = createServer({ allowHalfOpen: true }, (socket) => serve(socket.on('error', () => {})));
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { host: '127.0.0.1', port: server.address().port };
}

/** A relay in front of a server, as a tunnel is. It counts the large buffers that are out. */
async function relayTo(serve) {
  const buffers = new ReadBuffers();
  const large = { taken: 0, out: new Set() };
  const [take, giveBack] = [buffers.take.bind(buffers), buffers.giveBack.bind(buffers)];
  buffers.take = () => {
    const buffer = take();
    if (buffer === buffers.small) return buffer;
    large.taken++;
    large.out.add(buffer);
    return buffer;
  };
  buffers.giveBack = (buffer) => {
    large.out.delete(buffer);
    giveBack(buffer);
  };

  const server = await listen(serve);
  const upstreams = [];
  const relay = await listen((client) => {
    const upstream = connect({ ...server, allowHalfOpen: true });
    upstreams.push(upstream);
    splice(client, upstream);
    carryInBulk(client, upstream, buffers);
    carryInBulk(upstream, client, buffers);
  });
  return { dial: () => connect(relay), large, upstreams };
}

const digestOf = (bytes) => createHash('sha1').update(bytes).digest('hex');

test('more streams than there are buffers, read at uneven speeds, each arrive whole and alone', async () => {
  const payloads = Array.from({ length: 40 }, () => randomBytes(6 * MIB));
  const { dial, large } = await relayTo((socket) => socket.once('data', ([index]) => socket.end(payloads[index])));

  const received = payloads.map(async (_, index) => {
    const hash = createHash('sha1');
    let reads = index;
    for await (const chunk of dial().end(Buffer.from([index]))) {
      hash.update(chunk);
      if (reads++ % 20 === 0) await sleep(index % 7);
    }
    return hash.digest('hex');
  });

  expect(await Promise.all(received)).toEqual(payloads.map(digestOf));
  expect(large.taken).toBeGreaterThan(payloads.length);
  await expect.poll(() => large.out.size).toBe(0);
});

test('uploads go through the large buffers too, and end when the client does', async () => {
  const payloads = Array.from({ length: 4 }, () => randomBytes(6 * MIB));
  const { dial, large } = await relayTo((socket) => {
    const hash = createHash('sha1');
    socket.on('data', (chunk) => hash.update(chunk)).on('end', () => socket.end(hash.digest('hex')));
  });

  expect(await Promise.all(payloads.map((payload) => text(dial().end(payload))))).toEqual(payloads.map(digestOf));
  expect(large.taken).toBeGreaterThan(payloads.length);
  await expect.poll(() => large.out.size).toBe(0);
});

test('a client that does not read holds the server back, and its buffers return when it leaves', async () => {
  const { dial, large, upstreams } = await relayTo((socket) => socket.end(Buffer.alloc(128 * MIB)));
  const client = dial().pause();

  const hasStalled = async () => {
    const before = upstreams[0]?.bytesRead;
    await sleep(200);
    return before > 0 && upstreams[0].bytesRead === before;
  };
  await expect.poll(hasStalled, { timeout: 10_000 }).toBe(true);
  expect(upstreams[0].bytesRead).toBeLessThan(64 * MIB);

  client.destroy();
  await expect.poll(() => [upstreams[0].closed, large.out.size]).toEqual([true, 0]);
});
