import { PassThrough } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { copiesFreely, RunClipboard } from '../../../src/monitor/paste/run-clipboard.ts';
import { Screen } from '../../../src/monitor/screen.ts';

const COPY = Buffer.from('a\x1b]52;c;QQ==\x07b');
const command = (...words: string[]) => ({ kind: 'command', command: words });

it.each([
  [{ kind: 'agent', args: [] }, false, true, false],
  [{ kind: 'shell' }, true, false, false],
  [{ kind: 'shell' }, false, false, true],
  [{ kind: 'shell' }, false, true, false],
  [command('vim'), true, false, true],
  [command('vim'), true, true, false],
  [command('pbcopy'), false, false, true],
  [command('pbcopy'), false, true, false],
])('%j, with a terminal: %s, beside an agent: %s, copies freely: %s', (program, hasTerminal, hasAgent, isFree) => {
  expect(copiesFreely(program, hasTerminal, hasAgent)).toBe(isFree);
});

it('leaves output alone until it must ask', () => {
  let mustAsk = false;
  const clipboard = new RunClipboard(undefined, () => mustAsk);
  expect(clipboard.pass('stdout', COPY)).toBeUndefined();
  mustAsk = true;
  expect(String(clipboard.pass('stdout', COPY).bytes)).toBe('ab');
});

it('says why a copy that is too long was dropped', () => {
  const clipboard = new RunClipboard(undefined, () => true);
  clipboard.pass('stdout', Buffer.from(`\x1b]52;c;${'QUFB'.repeat(2 << 20)}\x07`)).offer([{}]);
  expect(clipboard.warning).toContain('over 6 MiB');
});

it('waits half a minute for the last answer, and then says that the copy was lost', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const channel = { closed: new Promise(() => {}) };
  const attachment = { isShowing: true, stdin: new PassThrough(), channel, paint() {} };
  const clipboard = new RunClipboard(undefined, () => true);
  clipboard.join(attachment, new Screen({ columns: 80, rows: 24 }, () => {}), {});
  clipboard.pass('stdout', COPY).offer([attachment]);
  const ended = vi.fn();
  void clipboard.answered().then(ended);

  await vi.advanceTimersByTimeAsync(29_000);
  expect(ended).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1_000);
  expect(ended).toHaveBeenCalled();
  clipboard.close();
  expect(clipboard.warning).toContain('got no yes');
});
