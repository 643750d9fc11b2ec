import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { Screen } from '../../../src/monitor/screen.ts';
import { Watchers } from '../../../src/monitor/watchers.ts';

const SIZE = { columns: 80, rows: 24 };

function watch() {
  const screen = new Screen(SIZE, () => {});
  const stdin = new PassThrough();
  const watchers = new Watchers(screen, { stdin, onInput() {}, resize() {} });
  const sent = [];
  const channel = { send: (message) => sent.push(message), closed: new Promise(() => {}), close() {}, onMessage(_) {} };
  watchers.add(channel);
  onTestFinished(() => watchers.end(0));
  const next = async () => {
    await expect.poll(() => sent.length, { interval: 10 }).toBeGreaterThan(0);
    return sent.shift();
  };
  return { screen, stdin, sent, next, say: (message) => channel.onMessage(message) };
}

test('a watcher gets whole sequences, bounded counts and no control string', async () => {
  const { screen, next, say } = watch();
  await screen.write(Buffer.from('\x1b]11;#ffffff\x07\x1b[3'));
  expect((await next()).output).not.toContain('ffffff');
  say({ type: 'drawn' });
  await screen.write(
    Buffer.from('1m\x1b]8;;http://a.example\x07a\x1b]52;c;YQ==\x07\x1bP$qm\x1b\\\x9d2;b\x1b[999999999L'),
  );
  expect(await next()).toEqual({ type: 'draw', output: '\x1b[31ma2;b\x1b[24L' });
});

test('one who is far behind gets a picture in place of the output', async () => {
  const { screen, next, say } = watch();
  await next();
  await screen.write(Buffer.from(`${`${'x'.repeat(70)}\r`.repeat(3_000)}\nlast`));
  say({ type: 'drawn' });
  const { output, size } = await next();
  expect([size, output.includes('last'), output.length < 1_000]).toEqual([SIZE, true, true]);
});

test('typing ends before input that the run does not read can pile up', () => {
  const { stdin, sent, say } = watch();
  say({ type: 'typing', size: SIZE });
  for (let count = 0; count < 20; count++) say({ type: 'paste', input: 'x'.repeat(2 ** 18) });
  expect(sent.at(-1)).toEqual({ type: 'typing', isOn: false, isFull: true });
  expect(stdin.writableLength).toBeLessThan(2 ** 21);
});
