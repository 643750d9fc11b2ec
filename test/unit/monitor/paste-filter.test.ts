import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { Asker } from '../../../src/monitor/paste/asker.ts';
import { PasteFilter } from '../../../src/monitor/paste/filter.ts';

const pasted = (text: string) => `\x1b[200~${text}\x1b[201~`;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
});

function start(give, takesPastes = true) {
  const seen = { input: '', cover: '' };
  const cover = (text: string) => {
    seen.cover = text;
    return () => {
      seen.cover = '';
    };
  };
  const filter = new PasteFilter({ give }, { env: {}, takesPastes: () => takesPastes, asker: new Asker(cover) });
  filter.on('data', (bytes) => (seen.input += bytes));
  const type = async (text: string, pauseMs = 0) => {
    filter.write(text);
    await vi.advanceTimersByTimeAsync(pauseMs);
  };
  return { seen, type, filter };
}

const asking = async (_, { ask }) => ((await ask(['\x1b[8m?'])) ? ['/tmp/a.png'] : []);

it('keeps what is typed behind an image that is on its way', async () => {
  const { seen, type } = start(() => new Promise((resolve) => setTimeout(resolve, 100, ['/tmp/a.png', '/tmp/b.png'])));
  await type('a\x16b');
  await type('\r', 100);
  expect(seen.input).toBe(`a${pasted('/tmp/a.png')}${pasted('/tmp/b.png')}b\r`);
});

it('gives nothing to a program that has not asked for pastes', async () => {
  const { seen, type } = start(async () => ['/tmp/a.png'], false);
  await type('\x16');
  expect(seen.input).toBe('\x16');
});

it('passes on a paste that never ends', async () => {
  const { seen, type } = start(asking);
  await type('\x1b[200~/a', 500);
  expect(seen.input).toBe('\x1b[200~/a');
});

it('takes no answer from the rest of a paste, however long that goes on', async () => {
  const { seen, type } = start(asking);
  await type('\x16');
  for (let count = 0; count < 10; count++) await type('y', 100);
  await type('\x1b[I', 500);
  expect(seen).toEqual({ input: '', cover: expect.not.stringContaining('\x1b') });
  await type('y', 400);
  expect(seen).toEqual({ input: pasted('/tmp/a.png'), cover: '' });
});

it('takes any other key for no, and passes the input on as it came', async () => {
  const { seen, type } = start(asking);
  await type(pasted('/b.png'), 500);
  await type('\r', 400);
  expect(seen).toEqual({ input: pasted('/b.png'), cover: '' });
});

it('takes the end of the input for no', async () => {
  const { seen, type, filter } = start(asking);
  await type('\x16');
  await new Promise((resolve) => filter.on('end', resolve).end());
  expect(seen.input).toBe('\x16');
});
