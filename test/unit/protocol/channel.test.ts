import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { Channel } from '../../../src/protocol/channel.ts';
import { parseFromGuest } from '../../../src/protocol/guest.ts';
import { joinStreams } from '../../../src/system/splice.ts';

const [MESSAGE, DATA, END, CREDIT] = [0, 1, 2, 3];
const [FRAME, WINDOW] = [64 * 1024, 512 * 1024];
const OPTIONS = { parse: (value: unknown) => value, maxMessageBytes: 100 };

function connections() {
  const [there, back] = [new PassThrough(), new PassThrough()];
  return [joinStreams(back, there), joinStreams(there, back)];
}

function pair() {
  return connections().map((connection) => new Channel(connection, OPTIONS));
}

/** A channel, and the bare connection of a peer that may send anything. */
function exposed(options = OPTIONS) {
  const [near, peer] = connections();
  const channel = new Channel(near, options);
  const messages: unknown[] = [];
  channel.onMessage = (message) => messages.push(message);
  return { channel, peer, messages };
}

function frame(kind: number, id: number, content: string | Buffer = '', length = Buffer.byteLength(content)) {
  const header = Buffer.from([kind, ...Array(8).fill(0)]);
  header.writeUInt32BE(id, 1);
  header.writeUInt32BE(length, 5);
  return Buffer.concat([header, Buffer.from(content)]);
}

function credit(bytes: number) {
  const payload = Buffer.alloc(4);
  payload.writeUInt32BE(bytes);
  return frame(CREDIT, 1, payload);
}

it('holds up the writer of an unread stream and no other, then delivers all of it', async () => {
  const [near, far] = pair();
  const [slow, quick] = [far.readable(1), far.readable(2)];
  const [blocked, content] = [near.writable(1), Buffer.alloc(5 * WINDOW, 'abcdefg')];
  blocked.end(content);
  near.writable(2).end(content);

  expect((await buffer(quick)).equals(content)).toBe(true);
  expect([slow.readableLength, blocked.writableFinished]).toEqual([WINDOW, false]);
  expect((await buffer(slow)).equals(content)).toBe(true);
});

it('closes a writer, even a blocked one, whose reader has gone', async () => {
  const [near, far] = pair();
  const [reader, writer] = [far.readable(1), near.writable(1)];
  writer.write(Buffer.alloc(2 * WINDOW));
  reader.destroy();
  await once(writer, 'close');
  expect([near.isOpen, far.isOpen]).toEqual([true, true]);
});

it('delivers what was sent before it closed, and ends every stream', async () => {
  const [near, far] = pair();
  const [reader, writer] = [far.readable(1), far.writable(2)];
  near.writable(1).write('last words');
  near.close();
  await far.closed;
  expect([await text(reader), writer.destroyed]).toEqual(['last words', true]);
  expect([await text(far.readable(3)), far.writable(4).destroyed]).toEqual(['', true]);
});

it.each([
  ['an unknown kind', frame(9, 1)],
  ['a message that is no JSON', frame(MESSAGE, 0, '{')],
  ['the mere header of an oversized message', frame(MESSAGE, 0, '', 101)],
  ['the mere header of oversized data', frame(DATA, 1, '', FRAME + 1)],
  ['data beyond the window', Buffer.concat(Array(9).fill(frame(DATA, 1, Buffer.alloc(FRAME))))],
  ['credit for what was never sent', credit(1)],
  ['credit of another length', frame(CREDIT, 1, 'x')],
])('closes on %s, and takes nothing after it', async (_, bytes) => {
  const { channel, peer, messages } = exposed();
  channel.readable(1);
  channel.writable(1);
  peer.write(Buffer.concat([bytes, frame(MESSAGE, 0, '1')]));
  await channel.closed;
  expect(messages).toEqual([]);
});

it('passes over frames that are merely late', async () => {
  const { channel, peer, messages } = exposed();
  const reader = channel.readable(2);
  peer.end(Buffer.concat([credit(1), frame(DATA, 1, 'x'), frame(END, 2), frame(DATA, 2, 'x'), frame(MESSAGE, 0, '1')]));
  await channel.closed;
  expect([await text(reader), messages]).toEqual(['', [1]]);
});

it('closes on a peer that grants credit and never reads', async () => {
  const { channel, peer } = exposed();
  const writer = channel.writable(1);
  for (let round = 0; round < 100 && channel.isOpen; round++) {
    writer.write(Buffer.alloc(WINDOW));
    peer.write(credit(WINDOW));
    await nextTurn();
  }
  expect(channel.isOpen).toBe(false);
});

it('reads the same however the connection is cut into chunks', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.string()), fc.integer({ min: 1, max: 40 }), async (words, size) => {
      const { channel, peer, messages } = exposed();
      const reader = channel.readable(1);
      const bytes = Buffer.concat(
        words.flatMap((one) => [frame(DATA, 1, one), frame(MESSAGE, 0, JSON.stringify(one))]),
      );
      for (let at = 0; at < bytes.length; at += size) peer.write(bytes.subarray(at, at + size));
      peer.end();
      expect([await text(reader), messages]).toEqual([words.join(''), words]);
    }),
  ));

it('survives any frames from a guest, and passes on only messages', () => {
  const payload = fc.oneof(
    fc.json(),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc
      .record({ type: fc.constantFrom('ready', 'exited'), run: fc.string(), code: fc.integer() })
      .map((value) => JSON.stringify(value)),
  );
  const frames = fc.array(fc.tuple(fc.nat(5), fc.nat(2), payload).map((parts) => frame(...parts)));
  return fc.assert(
    fc.asyncProperty(frames, fc.uint8Array(), async (sent, noise) => {
      const { channel, peer, messages } = exposed({ parse: parseFromGuest, maxMessageBytes: 100 });
      const reader = channel.readable(1);
      channel.writable(1).write('some');
      peer.resume().end(Buffer.concat([...sent, noise]));
      await Promise.all([channel.closed, buffer(reader)]);
      expect(messages.map(parseFromGuest)).toEqual(messages);
    }),
  );
});

it('delivers its last message to a peer that writes before it reads', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'lea-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const server = createServer().listen(join(directory, 'socket'));
  const slow = connect(join(directory, 'socket')).pause();
  const [accepted] = await once(server, 'connection');
  server.close();
  const [near, far] = [new Channel(accepted, OPTIONS), new Channel(slow, OPTIONS)];
  const heard: unknown[] = [];
  far.onMessage = (message) => heard.push(message);

  near.send('last');
  near.close();
  await once(accepted, 'finish');
  await nextTurn();
  far.send('late');
  await nextTurn();
  slow.resume();

  await Promise.all([near.closed, far.closed]);
  expect(heard).toEqual(['last']);
});
