import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { RemoteGuest } from '../../../src/backends/kubernetes/guest.ts';
import { SidecarLink } from '../../../src/backends/kubernetes/sidecar-link.ts';
import { LeaError, PolicyRefusal } from '../../../src/errors.ts';
import { Guest } from '../../../src/monitor/guest.ts';
import { Monitor } from '../../../src/monitor/server.ts';
import { Channel } from '../../../src/protocol/channel.ts';
import { fromWire, PROTOCOL, parseMessage, toWire } from '../../../src/protocol/client.ts';
import * as proxy from '../../../src/protocol/proxy.ts';
import { parseFromSidecar, SIDECAR_PROTOCOL } from '../../../src/protocol/sidecar.ts';
import { sandboxFiles } from '../../../src/sandbox/identity.ts';
import { scratch } from '../support/files.ts';
import { CANCEL, CREDIT, connection, DATA, END, frame, MESSAGE, message, messagesIn } from './frames.ts';
import { bytes, chunkSizes, cut, fuzz, fuzzAsync, mutated, mutatedBytes, reaching, seldom } from './support.ts';

const [FRAME, WINDOW] = [64 * 1024, 512 * 1024];
const OPTIONS = { parse: (value: unknown) => value, maxMessageBytes: 100 };
const RUNS = ['a', 'b'];

const odd = fc.constantFrom<unknown>(null, true, -1, 0.5, 256, 2 ** 53, '0', '__proto__', [], ['a'], { toString: 1 });
/** A message, at times with another value in one of its members, or no message at all. */
const spoilt = (sound: fc.Arbitrary<object>) =>
  seldom(
    8,
    fc.tuple(sound, fc.noBias(fc.nat(9)), odd).map(([whole, at, value]) => {
      const names = Object.keys(whole);
      return at === 0 ? value : { ...whole, [names[at % names.length]]: value };
    }),
    sound,
  );
const typed = (types: string[], members = {}) => fc.record({ type: fc.constantFrom(...types), ...members });
const run = fc.constantFrom(...RUNS, ...RUNS, 'other', 'constructor');
const many = <T>(each: fc.Arbitrary<T>, maxLength = 16) => fc.array(each, { maxLength, size: 'max' });

/** Those before the first that fails a test. */
function upTo<T>(all: T[], isSound: (each: T) => boolean): T[] {
  const at = all.findIndex((each) => !isSound(each));
  return at < 0 ? all : all.slice(0, at);
}

describe("a channel's frames", () => {
  /** What has been written to stream 1, and so can be granted again. */
  const SPENT = 10;
  const id = fc.constantFrom(1, 1, 1, 2);
  const lawful = fc.oneof(
    fc.jsonValue({ maxDepth: 1 }).map(message),
    fc.tuple(id, bytes()).map(([to, content]) => frame(DATA, to, content)),
    fc.tuple(id, fc.nat(SPENT)).map(([to, amount]) => frame(CREDIT, to, Buffer.of(0, 0, 0, amount))),
    fc.tuple(fc.constantFrom(END, CANCEL), fc.nat(3)).map(([kind, to]) => frame(kind, to)),
  );
  const large = fc.constantFrom(
    Buffer.concat(Array(WINDOW / FRAME).fill(frame(DATA, 1, randomBytes(FRAME)))),
    frame(DATA, 2, Buffer.alloc(FRAME + 1)),
    message('x'.repeat(98)),
    message('x'.repeat(99)),
  );
  const frames = many(seldom(10, fc.oneof(mutatedBytes(lawful), large), lawful)).map((all) => Buffer.concat(all));

  /** The format, read from one buffer. */
  function meaningOf(whole: Buffer) {
    const meant = { messages: [] as unknown[], data: [] as Buffer[], isCancelled: false };
    let [owed, spent, hasEnded] = [0, SPENT, false];
    for (let rest = whole; rest.length >= 9; rest = rest.subarray(9 + rest.readUInt32BE(5))) {
      const [kind, isOurs, length] = [rest[0], rest.readUInt32BE(1) === 1, rest.readUInt32BE(5)];
      const payload = rest.subarray(9, 9 + length);
      if (length > (kind === MESSAGE ? OPTIONS.maxMessageBytes : FRAME)) return { ...meant, fault: 'length' };
      if (payload.length < length) break;
      if (kind > CANCEL || (kind === CREDIT && length !== 4)) return { ...meant, fault: 'form' };
      try {
        if (kind === MESSAGE) meant.messages.push(JSON.parse(payload.toString()));
      } catch {
        return { ...meant, fault: 'form' };
      }
      if (!isOurs) continue;
      if (kind === DATA && !hasEnded) owed += length;
      if (kind === CREDIT && !meant.isCancelled) spent -= payload.readUInt32BE();
      if (owed > WINDOW || spent < 0) return { ...meant, fault: spent < 0 ? 'credit' : 'window' };
      if (kind === DATA && !hasEnded) meant.data.push(payload);
      hasEnded ||= kind === END;
      meant.isCancelled ||= kind === CANCEL;
    }
    return { ...meant, fault: 'none' };
  }

  it('count up to the first that is unlawful, which closes it, however they are cut', async () => {
    const note = reaching('none', 'length', 'form', 'credit', 'window');
    const check = async ([whole, sizes]: [Buffer, number[]]) => {
      const { stream } = connection();
      const channel = new Channel(stream, OPTIONS);
      const heard: unknown[] = [];
      channel.onMessage = (each) => heard.push(each);
      const [reader, writer] = [channel.readable(1), channel.writable(1)];
      writer.write(Buffer.alloc(SPENT));
      for (const chunk of cut(whole, whole.length > FRAME ? [...sizes, FRAME] : sizes)) stream.push(chunk);
      await nextTurn();
      const { messages, data, isCancelled, fault } = meaningOf(whole);
      note(fault);
      expect([heard, channel.isOpen]).toEqual([messages, fault === 'none']);
      expect(writer.destroyed).toBe(isCancelled || fault !== 'none');
      channel.destroy();
      expect((await buffer(reader)).equals(Buffer.concat(data))).toBe(true);
    };
    await fuzzAsync(fc.tuple(frames, chunkSizes), check, 0.75);
  });
});

it('a stream arrives whole, with at most a window unread, however both ends and the link take turns', async () => {
  const note = reaching('held up', 'cancelled');
  const content = randomBytes(8 * WINDOW);
  const amount = fc.constantFrom(1, 9, 4095, FRAME + 1, WINDOW / 4 - 1, WINDOW / 4, WINDOW, WINDOW + 1);
  const verb = seldom(30, fc.constant('cancel'), fc.constantFrom('write', 'write', 'read', 'deliver', 'deliver'));
  const check = async (steps: [string, number, number][]) => {
    const links = [connection(), connection()];
    const [near, far] = links.map(({ stream }) => new Channel(stream, OPTIONS));
    const streams = [0, 1].map((id) => ({ writer: near.writable(id), reader: far.readable(id), written: 0, read: 0 }));
    const deliver = (from: number, most: number) => {
      const { sent } = links[from];
      for (let left = most; left > 0 && sent.length > 0; ) {
        const first = sent.shift();
        if (first.length > left) sent.unshift(first.subarray(left));
        links[1 - from].stream.push(first.subarray(0, left));
        left -= first.length;
      }
    };
    const read = (id: number, most: number) => {
      const each = streams[id];
      const got = each.reader.read(Math.min(most, each.reader.readableLength)) ?? Buffer.alloc(0);
      expect(got.equals(content.subarray(id + each.read, id + each.read + got.length))).toBe(true);
      each.read += got.length;
    };
    for (const [step, id, size] of steps) {
      const each = streams[id];
      if (step === 'write') {
        const part = content.subarray(id + each.written, id + each.written + size);
        each.written += part.length;
        each.writer.write(part);
      } else if (step === 'read') read(id, size);
      else if (step === 'deliver') deliver(id, size);
      else each.reader.destroy();
      await nextTurn();
    }
    for (const from of [0, 1, 0, 1, 0]) {
      deliver(from, 2 * content.length);
      await nextTurn();
    }
    for (const { reader } of streams) expect(reader.readableLength).toBeLessThanOrEqual(WINDOW);
    // One after the other, so that the first must get past a second that nobody reads.
    for (const [id, each] of streams.entries()) {
      const isOver = () => (each.reader.destroyed ? each.writer.destroyed : each.read === each.written);
      for (let round = 0; round < 50 && !isOver(); round++) {
        for (const from of [0, 1]) deliver(from, content.length);
        if (!each.reader.destroyed) read(id, WINDOW);
        await nextTurn();
      }
      expect([isOver(), near.isOpen, far.isOpen]).toEqual([true, true, true]);
      if (each.reader.destroyed) note('cancelled');
      if (id === 0 && streams[1].writer.writableLength > 0) note('held up');
    }
  };
  await fuzzAsync(many(fc.tuple(verb, fc.nat(1), amount), 30), check, 0.15);
});

/** A monitor's end, with two runs. Their streams are 0 to 2 and 3 to 5. */
function monitorOn(stream) {
  const guest = new Guest({ stream });
  const runs = RUNS.map((id) => {
    const seen = { suspensions: 0 };
    return { id, seen, ...guest.start({ id }, () => seen.suspensions++) };
  });
  return { guest, runs };
}

it("a guest's word counts once, for the run that it names, and whatever it says each run ends", async () => {
  const note = reaching('exited', 'lost', 'hung up on');
  const schema = z.union([
    z.object({ type: z.enum(['ready', 'swept', 'pong', 'stored']) }),
    z.object({ type: z.enum(['started', 'suspended']), run: z.string() }),
    z.object({ type: z.literal('exited'), run: z.string(), code: z.int().min(0).max(255) }),
  ]);
  const said = fc.oneof(
    typed(['ready', 'swept', 'pong', 'stored'], { hasProxy: fc.boolean(), isStored: fc.boolean() }),
    typed(['started', 'suspended'], { run: seldom(20, fc.constant('a'.repeat(1024)), run) }),
    typed(['exited'], { run, code: fc.nat(255) }),
  );
  await fuzzAsync(fc.tuple(many(spoilt(said)), chunkSizes), async ([all, sizes]) => {
    const { stream } = connection();
    const { guest, runs } = monitorOn(stream);
    for (const chunk of cut(Buffer.concat(all.map(message)), sizes)) stream.push(chunk);
    await nextTurn();
    const sound = upTo(all, (each) => schema.safeParse(each).success && JSON.stringify(each).length <= 1024);
    expect(guest.isOpen).toBe(sound.length === all.length);
    if (!guest.isOpen) note('hung up on');
    guest.hangUp();
    expect(await guest.ready).toBe(sound.some(({ type }) => type === 'ready'));
    expect(guest.hasProxy).toBe(sound.findLast(({ type }) => type === 'pong')?.hasProxy === true);
    for (const { id, seen, started, exit, stdout } of runs) {
      const own = sound.filter((each) => each.run === id);
      const before = upTo(own, ({ type }) => type !== 'exited').map(({ type }) => type);
      const code = own[before.length]?.code;
      note(code === undefined ? 'lost' : 'exited');
      expect([await started, await exit, seen.suspensions, await text(stdout)]).toEqual([
        code !== undefined || before.includes('started'),
        code,
        before.filter((type) => type === 'suspended').length,
        '',
      ]);
    }
  });
});

it("a sidecar's output reaches the run that it names until that exits, and whatever it says each run ends", async () => {
  const note = reaching('output', 'exited', 'lost', 'hung up on');
  const encoded = fc.string().map((each) => Buffer.from(each).toString('base64'));
  const said = fc.oneof(
    typed(['hello'], { protocol: fc.constant(SIDECAR_PROTOCOL), runs: fc.constant([]), stock: fc.constant([]) }),
    typed(['ready', 'swept', 'beat', 'started', 'suspended', 'taken'], { run, number: fc.nat(3) }),
    { weight: 3, arbitrary: typed(['output'], { run, at: fc.nat(40), stream: fc.constant('stdout'), bytes: encoded }) },
    typed(['exited'], { run, code: fc.nat(255) }),
  );
  const check = async ([all, sizes]) => {
    const remote = new RemoteGuest([], async () => {});
    const { runs } = monitorOn(remote.stream);
    await nextTurn();
    const { stream } = connection();
    new SidecarLink(stream, (each, link) => remote.hear(each, link));
    for (const chunk of cut(Buffer.concat(all.map(message)), sizes)) stream.push(chunk);
    await nextTurn();
    const isOfThisVersion = ({ type, protocol }) => type !== 'hello' || protocol === SIDECAR_PROTOCOL;
    const sound = upTo(all, (each) => parseFromSidecar(each) !== undefined && isOfThisVersion(each));
    expect(stream.destroyed).toBe(sound.length < all.length);
    if (stream.destroyed) note('hung up on');
    remote.giveUp();
    for (const { id, exit, stdout } of runs) {
      const own = sound.filter((each) => each.run === id);
      const before = upTo(own, ({ type }) => type !== 'exited');
      const output = before.flatMap((each) => (each.type === 'output' ? Buffer.from(each.bytes, 'base64') : []));
      expect([await exit, await buffer(stdout)]).toEqual([own[before.length]?.code, Buffer.concat(output)]);
      expect((await exit) ?? 0).toSatisfy((code) => Number.isInteger(code) && code >= 0 && code <= 255);
      note(before.length < own.length ? 'exited' : 'lost');
      if (output.length > 0) note('output');
    }
  };
  await fuzzAsync(fc.tuple(many(spoilt(said)), chunkSizes), check, 0.5);
});

it('a monitor answers any question about a run that it lacks, hangs up, and is free to leave', async () => {
  const note = reaching('accepted', 'error', 'nothing');
  const files = sandboxFiles({ state: scratch() }, 'shop');
  const request = typed(['attach', 'wait', 'kill', 'watch', 'ping', 'resize', 'toString'], {
    protocol: fc.constantFrom(PROTOCOL, PROTOCOL, PROTOCOL + 1),
    run,
  });
  const check = async ([first, others]) => {
    const { stream, sent } = connection();
    await new Promise<void>((leave) => {
      new Monitor(files, leave).accept(stream);
      stream.push(Buffer.concat([first, ...others].map(message)));
    });
    const answers = messagesIn(sent).map(({ type }) => type);
    const isAnswered = typeof first?.type === 'string' && first.type !== 'ping';
    note(answers[0] ?? 'nothing');
    expect(answers).toEqual(isAnswered ? [first.protocol === PROTOCOL ? 'accepted' : 'error'] : []);
    expect(stream.destroyed).toBe(true);
  };
  await fuzzAsync(fc.tuple(spoilt(request), many(request, 2)), check, 0.5);
});

it("a monitor's error reaches its client as it was, and what has no type is no message", async () => {
  const words = fc.oneof(fc.string({ unit: 'binary' }), fc.constant('\ud800"\n'));
  const error = fc.oneof(
    fc.tuple(words, words, fc.constantFrom('failure', 'usage')).map((parts) => new LeaError(...parts)),
    fc.tuple(words, words, fc.record({ code: words, rule: words })).map((parts) => new PolicyRefusal(...parts)),
  );
  const check = async ([thrown, stray, sizes]) => {
    const links = [connection(), connection()];
    const [monitor, client] = links.map(
      ({ stream }) => new Channel(stream, { parse: parseMessage, maxMessageBytes: 4096 }),
    );
    const heard: unknown[] = [];
    client.onMessage = (each) => heard.push(fromWire(each.error));
    const sent = { type: 'error', error: toWire(thrown) };
    for (const each of [sent, stray, sent]) monitor.send(each);
    for (const chunk of cut(Buffer.concat(links[0].sent), sizes)) links[1].stream.push(chunk);
    await client.closed;
    expect(heard).toStrictEqual([thrown]);
  };
  const untyped = fc.oneof(odd, fc.record({ type: odd.filter((each) => typeof each !== 'string') }));
  await fuzzAsync(fc.tuple(error, untyped, chunkSizes), check, 0.5);
});

describe('a file between the host and a proxy is read as it stands or not at all, with any damage', () => {
  const running = { id: 'a', program: 'sh', started: 'x', isAgent: true, isDetached: false, hasTerminal: false };
  const state = { status: 'running', monitor: { pid: 7, birth: '1' }, since: 5, runs: [running] };
  const isRun = (each) => Object.keys(running).every((name) => typeof each[name] === typeof running[name]);
  const isText = (each) => typeof each === 'string';
  it.each([
    ['status', { generation: 12 }, (files) => ({ generation: proxy.readGeneration(files) }), Number.isFinite],
    [
      'refusedKeys',
      { rounds: { a: '1', b: '2' } },
      (files) => ({ rounds: proxy.readRefusedKeys(files) }),
      (rounds) => Object.values(rounds).every(isText),
    ],
    [
      'state',
      { state, beat: '1' },
      (files) => ({ state: proxy.readStateFile(files)?.state }),
      (found) => proxy.runsIn(found).every(isRun),
    ],
  ])('%s', (name, content, read, isWellFormed) => {
    const note = reaching('sound', 'read though changed', 'refused');
    const files = { [name]: join(scratch(), name) };
    const sound = JSON.stringify({ version: 1, ...content });
    const withValue = fc.tuple(fc.noBias(fc.nat(99)), odd).map(([place, value]) => {
      const values = [...sound.matchAll(/(?<=:)(\w+|"\w*")/g)];
      const { index, 0: old } = values[place % values.length];
      return sound.slice(0, index) + JSON.stringify(value) + sound.slice(index + old.length);
    });
    const check = (written: string) => {
      writeFileSync(files[name], written);
      const [[member, found]] = Object.entries(read(files));
      if (written === sound) expect(found).toEqual(content[member]);
      if (found === undefined || JSON.stringify(found) === '{}') return note('refused');
      note(written === sound ? 'sound' : 'read though changed');
      expect(JSON.parse(readFileSync(files[name], 'utf8'))).toMatchObject({ version: 1, [member]: found });
      expect(found).toSatisfy(isWellFormed);
    };
    fuzz(fc.oneof(mutated(fc.constant(sound), 'e999', 'null'), withValue), check, 0.4);
  });
});
