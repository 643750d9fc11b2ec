import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DetachKey } from '../../../src/policy/detach-key.ts';
import { bytes, chunkSizes, cut, fuzz, oneOf, repeated } from '../fuzz/support.ts';

const PREFIXES = ['\x1d', '\x1b[93;5u', '\x1b[93;69:1u', '\x1b[1098::93;133u', '\x1b[57:93;6u', '\x1b[27;5;93~'];
const LETTERS = ['d', 'D', '\x04', '\x1b[100u', '\x1b[100:68;2;68u', '\x1b[1074::100;5u', '\x1b[27;5;100~'];
const ASIDES = ['\x1b[93;5:2u', '\x1b[93;5:3u', '\x1b[57442;1:3u', '\x1b[57441;2u', '\x1b[<35;4;5M', '\x1b[I'];

function type(...chunks: (string | Buffer)[]) {
  const key = new DetachKey();
  let sent = '';
  for (const chunk of chunks) {
    const { bytes, isDetach } = key.pass(Buffer.from(chunk));
    sent += bytes.toString('latin1');
    if (isDetach) return { key, sent, isDetach };
  }
  return { key, sent, isDetach: false };
}

it('finds the keys in every encoding, however they are cut', () => {
  const keys = fc.tuple(oneOf(...PREFIXES), repeated(oneOf(...ASIDES)), oneOf(...LETTERS));
  fuzz(fc.tuple(keys, chunkSizes), ([parts, sizes]) => {
    const chunks = cut(Buffer.from(`ls${parts.join('')}more`), sizes);
    const { sent, isDetach } = type(...chunks);
    expect(isDetach).toBe(true);
    // An ESC that ends a chunk may be the Escape key, and so has been sent.
    if (chunks.every((chunk) => chunk.at(-1) !== 0x1b)) expect(sent).toBe('ls');
  });
});

it.each(PREFIXES)('sends %j once when it is pressed twice', (prefix) => {
  expect(type(prefix, prefix, 'd')).toMatchObject({ sent: `${prefix}d`, isDetach: false });
});

it.each(['x', '\x1b[A', '\x1bd', '\x1b[100;3u', '\x1b[101::100u'])('sends Ctrl-] and %j both', (other) => {
  expect(type('\x1d', other, 'd')).toMatchObject({ sent: `\x1d${other}d`, isDetach: false });
});

it('passes a paste untouched, and listens again after it', () => {
  const paste = '\x1b[200~a\x1dd\x1b[93;5ud\x1d\x1d\x1b\x1b[201~';
  fuzz(chunkSizes, (sizes) =>
    expect(type(...cut(Buffer.from(`${paste}\x1dd`), sizes))).toMatchObject({ sent: paste, isDetach: true }),
  );
});

it('never delays the Escape key', () => {
  expect(type('\x1b')).toMatchObject({ sent: '\x1b', key: { isHolding: false } });
  expect(type('\x1d', '\x1b').sent).toBe('\x1d\x1b');
});

it('completes a key whose start has been sent', () => {
  expect(type('\x1b', '[93;5u', 'd')).toMatchObject({ sent: '\x1b[93;5u', isDetach: true });
});

it('gives up what it holds after a pause', () => {
  const { key, sent } = type('\x1d');
  expect([sent, key.isHolding, key.flush().toString(), key.isHolding]).toEqual(['', true, '\x1d', false]);
  expect(key.pass(Buffer.from('d'))).toEqual({ bytes: Buffer.from('d'), isDetach: false });
});

it('holds only so much', () => {
  expect(type(`\x1b[${'1'.repeat(1000)}`).key.isHolding).toBe(false);
  expect(type('\x1d', '\x1b[I'.repeat(10_000)).key.isHolding).toBe(false);
});

it('changes no other input, wherever it is cut or flushed', () => {
  const noise = bytes(6).map((each) => each.toString('latin1').replaceAll('\x1d', ''));
  const piece = oneOf(noise, '\x1b', '\x1b[', '\x1dx', '\x1b[93;5u\x1b[93;5:3ux', '\x1b[200~', '\x1b[201~', ...LETTERS);
  fuzz(fc.tuple(repeated(piece, 0, 20), chunkSizes, fc.boolean()), ([text, sizes, pauses]) => {
    const [key, input] = [new DetachKey(), Buffer.from(text, 'latin1')];
    const sent = cut(input, sizes).flatMap((chunk) => [key.pass(chunk).bytes, ...(pauses ? [key.flush()] : [])]);
    expect(Buffer.concat([...sent, key.flush()])).toEqual(input);
  });
});
