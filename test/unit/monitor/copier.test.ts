import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { Asker } from '../../../src/monitor/paste/asker.ts';
import { Copier } from '../../../src/monitor/paste/copier.ts';

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'performance'] });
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
  const copier = new Copier(asker, (sequence) => seen.copied.push(sequence));
  const press = async (key: string) => {
    await vi.advanceTimersByTimeAsync(500);
    asker.hear(key);
    await vi.advanceTimersByTimeAsync(0);
  };
  return { seen, asker, press, copy: (text: string) => copier.offer({ text, sequence: text }) };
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
  asker.hear('y');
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
