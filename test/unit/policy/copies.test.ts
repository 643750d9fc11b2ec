import { expect, it } from 'vitest';
import { CopyCatcher, previewOf } from '../../../src/policy/paste/copies.ts';

/** Byte by byte, the worst that a pipe can do. */
function pass(output: string | Buffer) {
  const catcher = new CopyCatcher();
  const parts = [...Buffer.from(output)].map((byte) => catcher.pass(Buffer.of(byte)));
  return { rest: parts.map(({ bytes }) => bytes).join(''), copies: parts.flatMap(({ copy }) => copy ?? []) };
}

it.each([
  ['text and colours', '\x1b[38:2::1:2:3m“één”\x1b[m\r\n\x1b7\x1b(B\x07'],
  ['a title', '\x1b]0;✳ Claude Code\x07'],
  ['a long link', `\x1b]8;;https://example.org/${'a'.repeat(2_000)}\x1b\\link\x1b]8;;\x1b\\`],
  ['an image', `\x1b_Ga=T;${'A'.repeat(4_096)}\x1b\\\x1bPq#0~\x1b\\\x1b]1337;File=inline=1:AA==\x07`],
  ['a question, whose answer is emptied', '\x1b]52;c;?\x07'],
])('passes %s as it is', (_, output) => {
  expect(pass(output)).toEqual({ rest: output, copies: [] });
});

it('takes a copy out, with the selection that it is for', () => {
  const sequence = `\x1b]52;p;${Buffer.from('één').toString('base64')}\x1b\\`;
  expect(pass(`a${sequence}b`)).toEqual({ rest: 'ab', copies: [{ text: 'één', sequence }] });
});

it.each([
  ["kitty's way", '\x1b]5522;type=wdata;QQ==\x1b\\'],
  ["iTerm2's ways", '\x1b]1337;Copy=:QQ==\x07\x1b]50;CopyToClipboard=\x07'],
  ['a leading zero', '\x1b]052;c;QQ==\x07'],
  ['a start in eight bits', '\u009d52;c;QQ==\x07'],
  ['a lone byte as the start', Buffer.from('\x9d52;c;QQ==\x07', 'latin1')],
  ['a letter whose last byte is that start, in a sequence', '\x1b[”52;c;QQ==\x07'],
  ["tmux's wrapping", '\x1bPtmux;\x1b\x1b]52;c;QQ==\x07\x1b\\'],
  ["screen's wrapping, in pieces", '\x1bP\x1b\x1b\\\x1bP]52;c;QQ==\x07\x1b\\'],
])('lets no copy by in %s', (_, output) => {
  const { rest } = pass(output);
  for (const start of ['\x1b]', '\x1b\x1b', '\u009d', '\x1b[”']) expect(rest).not.toContain(start);
});

it('drops a copy that is too long, and does not offer its start', () => {
  const output = Buffer.from(`a\x1b]52;c;${'QUFB'.repeat(2 << 20)}\x07b`);
  expect(new CopyCatcher().pass(output)).toEqual({ bytes: Buffer.from('ab'), copy: 'too long' });
});

it.each([
  ['', ['(nothing)']],
  ['one\r\n\ttwo\n', ['one', ' two']],
  ['\x1b[8mrm\r', ['\\u{1b}[8mrm\\u{d}']],
  [`ls${' '.repeat(100)}; rm`, ['ls'.padEnd(76), '(and more: 106 bytes in all)']],
  [`ls${'\n'.repeat(9)}rm`, ['ls', ...Array(7).fill(''), '(and more: 13 bytes in all)']],
])('shows %j without hiding that there is more', (text, lines) => {
  expect(previewOf(text)).toEqual(lines);
});
