import { expect, it } from 'vitest';
import { PromptWatch, startsWithWork } from '../../../src/monitor/prompt-watch.ts';

/**
 * Plays one look for each second. A letter is a screen at a prompt, in capitals with a terminal attached; `-` has no
 * prompt, and `>` is Enter on the same screen. Gives `.` for working, `w` for waiting, and `!` for news.
 */
function play(script: string, hasWork = false): string {
  const watch = new PromptWatch(hasWork);
  let prompt: string | undefined;
  const looks = [...script].map((step, second) => {
    const now = second * 1000;
    if (step === '>') watch.noteInput(Buffer.from('\r'), now);
    else prompt = step === '-' ? undefined : step.toLowerCase();
    const isNews = watch.look({ now, prompt, isAttached: /[A-Z]/.test(step) });
    return isNews ? '!' : watch.isWaiting ? 'w' : '.';
  });
  return looks.join('');
}

it.each([
  ['a silent program without a prompt works', '------', '......', true],
  ['a screen that changes works', 'ababab', '......', true],
  ['one that was started with work is news, once', 'abbbbbb', '....!ww', true],
  ['one that merely started is not, however slowly', '------------aaaa', '...............w', false],
  ['one that was typed to is', 'aaaa>aaaa', '...w...!w', false],
  ['a wait that somebody saw is not', 'AAAAaaa', '...wwww', true],
  ['a brief change is no work', 'aaaabbbb', '...w...w', false],
  ['a long one is', 'aaaabcbcbcbcbcbbbb', '...w.............!', false],
])('%s', (_name, script, expected, hasWork) => {
  expect(play(script, hasWork)).toBe(expected);
});

it('puts off news that follows other news closely', () => {
  expect(play(`aaaa>${'a'.repeat(30)}`, true)).toBe(`...!...${'w'.repeat(26)}!w`);
});

it('takes a sentence or a first word for work, and no option', () => {
  const lines = [[], ['--model', 'opus'], ['--model', 'opus', 'fix it'], ['review']];
  expect(lines.map((args) => startsWithWork({ kind: 'agent', args }))).toEqual([false, false, true, true]);
});
