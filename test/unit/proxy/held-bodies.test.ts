import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { HeldBodies } from '../../../src/proxy/held-bodies.ts';

const arrival = (chunks: string[]) => ({
  request: { headers: {} },
  incoming: Readable.from(chunks.map((chunk) => Buffer.from(chunk))),
  client: new PassThrough(),
});

it('counts a body until its client closes', async () => {
  const bodies = new HeldBodies(5);
  const first = arrival(['ab', 'cd']);
  expect(String(await bodies.readWhole(first, 9))).toBe('abcd');
  await expect(bodies.readWhole(arrival(['e', 'f']), 9)).rejects.toMatchObject({ refusal: { code: 'rate' } });
  first.client.emit('close');
  expect(String(await bodies.readWhole(arrival(['vwxyz']), 9))).toBe('vwxyz');
});

it('reads a push that comes a byte at a time, and gives all of it back', async () => {
  const command = `${'0'.repeat(40)} ${'1'.repeat(40)} refs/heads/topic`;
  const whole = `${(command.length + 4).toString(16).padStart(4, '0')}${command}0000PACK`;
  const { push, rest } = await new HeldBodies(999).readPush(arrival([...whole]));
  expect([push, await text(rest)]).toEqual([{ refs: ['refs/heads/topic'], replaced: [], capabilities: [] }, whole]);
});
