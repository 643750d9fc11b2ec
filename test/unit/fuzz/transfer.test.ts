import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { duplexPair, PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import * as z from 'zod';
import { Transfer } from '../../../src/backends/kubernetes/transfer.ts';
import { PULL_LIMITS } from '../../../src/backends/kubernetes/transfer-pull.ts';
import { LeaError } from '../../../src/errors.ts';
import { Channel } from '../../../src/protocol/channel.ts';
import { CHANNEL, DRAFT, requestSchema, Wire } from '../../../src/protocol/transfer.ts';
import { scratch } from '../support/files.ts';
import { sized } from './frames.ts';
import { chunkSizes, contentsOf, cut, fuzzAsync, mutatedBytes, oneOf, reaching, seldom } from './support.ts';

/** Any other error fails the test. */
function causeOf(error: unknown): string {
  if (!(error instanceof LeaError)) throw error;
  expect([error.message, error.fix]).toEqual(Array(2).fill(expect.stringMatching(/^\P{C}{1,500}$/u)));
  return /no part|closed|cannot be brought|could not transfer|takes at once/.exec(error.message)?.[0] ?? error.message;
}

async function listIn(chunks: Buffer[]) {
  const records: unknown[] = [];
  try {
    for await (const record of new Wire(Readable.from(chunks), new PassThrough()).list(z.unknown()))
      records.push(record);
    return { records, end: 'whole' };
  } catch (error) {
    return { records, end: causeOf(error) };
  }
}

const records = fc.array(fc.json({ maxDepth: 1 }).map(JSON.parse).filter(Boolean), { maxLength: 5 });

it('a list is read back as it was sent, however it is cut', () => {
  const check = async ([sent, sizes]) => {
    const output = new PassThrough();
    const [wire, written] = [new Wire(Readable.from([]), output), buffer(output)];
    for (const record of sent) await wire.send(record);
    await wire.endList();
    output.end();
    expect(await listIn(cut(await written, sizes))).toEqual({ records: sent, end: 'whole' });
  };
  return fuzzAsync(fc.tuple(records, chunkSizes), check, 0.2);
});

it('a damaged list is read alike in any chunks, and no more than a record is waited for', async () => {
  const note = reaching('whole', 'no part', 'closed');
  const sound = records.map((all) =>
    Buffer.concat([...all, null].map((one) => sized(Buffer.from(JSON.stringify(one))))),
  );
  const check = async ([whole, sizes]) => {
    const read = await listIn([whole]);
    note(read.end);
    expect(await listIn(cut(whole, sizes))).toEqual(read);
    if (whole.length >= 4 && whole.readUInt32BE() > 32 * 1024) expect(read.end).toBe('no part');
  };
  await fuzzAsync(fc.tuple(mutatedBytes(sound), chunkSizes), check, 0.5);
});

it('whatever a pod lists and sends, it writes only in the tree, within the limit, and leaves no draft', async () => {
  const note = reaching('pulled', 'no part', 'cannot be brought', 'a link', 'a file below a former link');
  const root = scratch({ 'outside/a': 'mine', 'outside/b.jsonl': 'mine', 'outside/d/a': 'mine' });
  const [local, state, outside] = ['tree', 'records', 'outside'].map((name) => join(root, name));
  const before = contentsOf(outside);
  const limits = { ...PULL_LIMITS, bytes: 60_000, spareBytes: 0 };
  const strange = oneOf(
    ...['..', '../outside/a', 'd/../../outside/a', outside, '', 'd/', 'a\0', '\ud800', '\udcff', '\x1b[2J'],
    ...['é'.repeat(200), DRAFT + '0'.repeat(36), `${'d/'.repeat(101)}a`],
  );
  const entry = fc.record({
    path: seldom(10, strange, oneOf('a', 'b.jsonl', 'd/a', 'd/a', 'd/b.jsonl', 'd/d', 'd/d/a')),
    listed: seldom(12, oneOf('?', '-', '!9:9'), oneOf('d', 'f', 'x', 'l')),
    sent: seldom(6, oneOf('d', 'f', 'l', '-', '?'), fc.constant(undefined)),
    content: seldom(8, oneOf('', 'a\0', 'x'.repeat(70_000)), oneOf(outside, '../outside', '../outside/b.jsonl', '..')),
    isTail: seldom(12, fc.constant(true), fc.constant(false)),
    modified: seldom(30, fc.constant(-1), fc.constantFrom(0, 1e13)),
  });
  const versionOf = (kind: string, round: number) => (/^[fxl]$/.test(kind) ? kind + String(round).repeat(22) : kind);

  async function answer(wire: Wire, entries, round: number) {
    const { verb } = await wire.receive(requestSchema);
    const asked = await Readable.from(wire.list(z.any())).toArray();
    await wire.send({ epoch: '', isAfresh: false });
    // All at once, or a directory would be walked for ever.
    const isTop = verb === 'scan' && asked[0][1] === '';
    for (const { path, listed } of isTop ? entries : []) await wire.send([path, versionOf(listed, round)]);
    for (const { path, has } of verb === 'get' ? asked : []) {
      const { listed, sent = listed, content, isTail, modified } = entries.findLast((each) => each.path === path) ?? {};
      await wire.send({ path, modified, isTail: isTail || has !== undefined });
      if (content) await wire.send(Buffer.byteLength(content), Buffer.from(content));
      await wire.send(versionOf(sent, round));
    }
    await wire.endList();
  }

  const check = async (rounds) => {
    for (const path of [local, state]) rmSync(path, { recursive: true, force: true });
    mkdirSync(local);
    writeFileSync(join(local, 'b.jsonl'), 'log');
    symlinkSync(outside, join(local, 'd'));
    const [near, far] = duplexPair();
    const [transfer, pod] = [new Transfer(near, state, limits), new Channel(far, CHANNEL)];
    for (const [round, entries] of rounds.entries()) {
      pod.onMessage = (id) => void answer(new Wire(pod.readable(id), pod.writable(id)), entries, round).catch(() => {});
      note(await transfer.pull({ name: 'a', local, remote: '/a' }).then(() => 'pulled', causeOf));
      const tree = contentsOf(local);
      expect(contentsOf(outside)).toEqual(before);
      expect(readdirSync(root).sort()).toEqual(['outside', 'records', 'tree']);
      expect(Object.keys(tree).filter((path) => path.includes(DRAFT) || tree[path].length > limits.bytes)).toEqual([]);
      if (tree['d/a']) note('a file below a former link');
      if (Object.entries(tree).some(([path, content]) => path !== 'd' && content.startsWith('-> '))) note('a link');
    }
    transfer.close();
    await transfer.closed;
  };
  // A listing begins with what `d` now is, so that it changes between a link and a directory.
  const top = fc.tuple(entry, oneOf('d', 'd', 'l')).map(([each, listed]) => ({ ...each, path: 'd', listed }));
  const listing = fc.tuple(top, fc.array(entry, { minLength: 2, maxLength: 5 })).map((parts) => parts.flat());
  await fuzzAsync(fc.noBias(fc.array(listing, { minLength: 3, maxLength: 3 })), check, 0.075);
});
