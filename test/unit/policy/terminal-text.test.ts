import fc from 'fast-check';
import { expect, it } from 'vitest';
import { TerminalText } from '../../../src/policy/terminal-text.ts';
import { bytes, chunkSizes, cut, fuzz, oneOf, repeated } from '../fuzz/support.ts';

function textOf(chunks: (string | Buffer)[], colour = false): string {
  const text = new TerminalText({ colour });
  return chunks.map((chunk) => text.pass(Buffer.from(chunk))).join('') + text.end();
}

it.each([
  ['text, tabs and line ends', 'é\t漢\r\n\r\nb\nc\r\r\n', 'é\t漢\n\nb\nc\n'],
  ['a progress bar', '10%\r20%\r\x1b[Kdone\r\n', '10%\n20%\ndone\n'],
  ['words that are placed', 'a\x1b[2Cb\x1b[7Gc', 'a  b  c'],
  ['wide characters that are placed', '漢\x1b[3G😀\x1b[5Ga', '漢😀a'],
  ['rows that are placed', '\x1b[2J\x1b[3;3Ha\x1b[3;5Hb\x1b[9;1Hc\x1b[Ad', '  a b\nc\n d'],
  ['a saved cursor', 'a\x1b7\x1b[H\x1b8b', 'ab'],
  ['colours', '\x1b[1;31ma\x1b[m', 'a'],
  ['queries', 'a\x1b[6n\x1b[c\x1bZ\x05\x1bP$qm\x1b\\b', 'ab'],
  ['the clipboard', 'a\x1b]52;c;eA==\x07b', 'ab'],
  ['a link', '\x1b]8;;https://a.example\x1b\\a\x1b]8;;\x1b\\', 'a'],
  ['other control strings', '\x1b_Gx\x1b\\\x1b^x\u009c\x1bXx\x18a', 'a'],
  ['control characters', 'a\0\x07\b\x0e\x7f\u009bb', 'ab'],
  ['an endless sequence', `\x1b[${'1;'.repeat(9999)}Ha`, 'a'],
  ['an absurd movement', '\x1b[99999999999Ca', `${' '.repeat(500)}a`],
])('handles %s', (_, raw, text) => {
  expect(textOf([raw])).toBe(text);
});

it('keeps colours if asked, and resets them at the end', () => {
  expect(textOf(['\x1b[38:5:1ma\x1b[>4;2m\x1b[?4m'], true)).toBe('\x1b[38:5:1ma\x1b[0m');
  expect(textOf(['\x1b[31ma\x1b[m'], true)).toBe('\x1b[31ma\x1b[m');
});

it('lets nothing but text and colours through, and the same however it is cut', () => {
  const noise = bytes(4).map((each) => each.toString('latin1'));
  const piece = oneOf(noise, '\x1b', '\x1b[', '\x1b]', '\x1bP', '\xc2\x9b', '\xe6\xbc\xa2', ...'3;?mHCn\\\r\n\x07');
  const raw = repeated(piece, 0, 40).map((text) => Buffer.from(text, 'latin1'));
  fuzz(
    fc.tuple(raw, chunkSizes, fc.boolean()),
    ([whole, sizes, colour]) => {
      const text = textOf(cut(whole, sizes), colour);
      expect(text).toBe(textOf([whole], colour));
      const rest = colour ? text.replaceAll('\x1b[', '\0').replace(/\0[\d:;]*m/g, '') : text;
      expect(rest).not.toMatch(/(?![\t\n])\p{Cc}/u);
    },
    5,
  );
});
