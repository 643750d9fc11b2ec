import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { Asker } from '../../../src/monitor/paste/asker.ts';
import { Copier } from '../../../src/monitor/paste/copier.ts';

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
});

function start() {
  const seen = { cover: '', copied: [] as string[] };
  const asker = new Asker((text) => {
    seen.cover = text;
    return () => {
      seen.cover = '';
    };
  });
  const copier = new Copier({ asker, isThere: () => true, write: (sequence) => seen.copied.push(sequence) });
  const press = async (key: string) => {
    await vi.advanceTimersByTimeAsync(500);
    asker.hear(key);
    await vi.advanceTimersByTimeAsync(700);
  };
  const type = async (text: string) => {
    const taken = [];
    for (const key of text) taken.push(asker.hear(key)) && (await vi.advanceTimersByTimeAsync(100));
    return taken.includes(true);
  };
  return { seen, asker, press, type, copy: (text: string) => copier.offer({ text, sequence: text }) };
}

it('copies what it showed, and asks again for the newest that came meanwhile', async () => {
  const { seen, press, copy } = start();
  for (const text of ['shown', 'between', 'newest']) copy(text);
  expect(seen).toEqual({ cover: expect.stringContaining('shown'), copied: [] });
  await press('y');
  expect(seen).toEqual({ cover: expect.stringContaining('newest'), copied: ['shown'] });
});

it('leaves the user the keyboard for a while after a no', async () => {
  const { seen, press, copy } = start();
  copy('one');
  copy('two');
  await press('a');
  copy('three');
  expect(seen).toEqual({ cover: '', copied: [] });
  await vi.advanceTimersByTimeAsync(3_000);
  copy('four');
  expect(seen.cover).toContain('four');
});

it('takes the first letter of a prompt for no answer, but y with Enter, and Ctrl-C at any time', async () => {
  const { seen, type, copy } = start();
  copy('one');
  await vi.advanceTimersByTimeAsync(500);
  await type('Add tests');
  await vi.advanceTimersByTimeAsync(500);
  expect(seen).toEqual({ cover: expect.stringContaining('one'), copied: [] });
  await type('y\r');
  await vi.advanceTimersByTimeAsync(700);
  copy('two');
  await type('x\x03');
  expect(seen).toEqual({ cover: '', copied: ['one'] });
});

it('lets the user finish typing before it asks', async () => {
  const { seen, type, copy } = start();
  await type('the');
  copy('one');
  expect(await type(' quick brown fox')).toBe(false);
  await vi.advanceTimersByTimeAsync(700);
  expect(seen.cover).toContain('one');
});

it('asks once about a text that comes twice', async () => {
  const { seen, press, copy } = start();
  copy('one');
  copy('one');
  await press('y');
  expect(seen).toEqual({ cover: '', copied: ['one'] });
});

it('asks no more after an A', async () => {
  const { seen, press, copy } = start();
  copy('one');
  await press('A');
  copy('two');
  expect(seen).toEqual({ cover: '', copied: ['one', 'two'] });
});

it("does not take a yes to another of lea's questions", async () => {
  const { seen, asker, press, copy } = start();
  const other = asker.ask(['Give it?']);
  copy('one');
  await press('y');
  expect(await other).toBe('y');
  expect(seen).toEqual({ cover: expect.stringContaining('one'), copied: [] });
});

it('copies nothing when the run ends first', async () => {
  const { seen, asker, press, copy } = start();
  copy('one');
  asker.close();
  await press('y');
  expect(seen).toEqual({ cover: '', copied: [] });
});
