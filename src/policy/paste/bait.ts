// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are a terminal's control characters.
import { copiedBy, OTHER_COMMAND, QUESTION } from './copies.ts';
import { mayBeDrop } from './dropped.ts';
import type { Gesture } from './input.ts';

/**
 * Bait is text that a sandbox puts on the clipboard and that, once pasted, could pass for a dropped file or for the
 * paste key. Terminals differ in what they overlook, so whatever is not plainly harmless could pass for both.
 */
export type Bait = Gesture['type'];
const BOTH: Bait[] = ['drop', 'key'];

/** An operating system command, up to what may end it. */
const COMMAND = /\x1b\]([^\x07\x1b]*)/g;
/** One that starts in eight bits, or with something in between that a terminal would skip. */
const DISGUISED = /(?<![\x80-\xc1\xc3-\xff])\x9d|\x1b[\0-\x1a\x1c-\x1f\x7f-\xff]/g;
const UNFINISHED = /^(\d{0,5}|52;[a-z\d]*|(50|1337);[A-Z]?)$/;
const MOST_KEPT = 1 << 20;

/** Watches what a run writes to a terminal. */
export class BaitWatch {
  /** The command that is still open, or else the last byte. */
  #rest = '';

  pass(chunk: Buffer): Set<Bait> {
    const text = this.#rest + chunk.toString('latin1');
    // The byte that was kept has been judged, with the one before it.
    const isDisguised = [...text.matchAll(DISGUISED)].some(
      ({ index, 0: start }) => index + start.length > this.#rest.length,
    );
    const found = new Set(isDisguised ? BOTH : []);
    this.#rest = text.slice(-1);
    for (const { 0: whole, 1: body = '', index } of text.matchAll(COMMAND)) {
      const isOpen = index + whole.length === text.length;
      const isTooLong = isOpen && whole.length > MOST_KEPT;
      for (const bait of isTooLong && !OTHER_COMMAND.test(body) ? BOTH : baitIn(body, isOpen)) found.add(bait);
      if (isOpen && !isTooLong && !OTHER_COMMAND.test(`${body}.`)) this.#rest = whole;
    }
    return found;
  }
}

function baitIn(body: string, isOpen: boolean): Bait[] {
  if (OTHER_COMMAND.test(body) || QUESTION.test(body) || (isOpen && UNFINISHED.test(body))) return [];
  const text = copiedBy(body);
  if (text === undefined) return BOTH;
  // A terminal may leave out of a paste what cannot be seen.
  const visible = text.replace(/[^\p{L}\p{N}\p{P}\p{S}]|\ufffd/gu, '');
  if (/[^\P{Cc}\t\r\n]/u.test(text) || (visible === '' && !isOpen)) return BOTH;
  return mayBeDrop(visible) && !(isOpen && /^[a-z]*$/.test(visible)) ? ['drop'] : [];
}

/** Whether pasting a selection with this text would have sent that input. */
export function couldBePasteOf(selection: string, input: Gesture): boolean {
  if (input.type === 'key') return selection.includes('\x16') || /\x1b\[[\d:;]+[u~]/.test(selection);
  const squeezed = (text: string) => text.replace(/[\s\p{Cc}]/gu, '');
  return squeezed(selection).includes(squeezed(input.text));
}
