import { CSI } from './escape-parser.ts';

export const PASTE_START = `${CSI}200~`;
export const PASTE_END = `${CSI}201~`;
export const LONGEST_KEY = 64;

export const [SHIFT, CONTROL] = [1, 4];
export const [PRESS, REPEAT, RELEASE] = [1, 2, 3];
const LOCKS = 64 | 128;

export interface Key {
  /** Its character's. 0 for an arrow, a function key and all that is no key. */
  code: number;
  /** Its character with Shift, if the terminal says. */
  shifted: number | undefined;
  modifiers: number;
  event: number;
}

/** Text as a terminal pastes it. It keeps no control character but tabs and line ends, so it cannot end its brackets. */
export function pasted(text: string, isBracketed: boolean): string {
  const plain = text.replace(/\r?\n/g, '\r').replace(/(?![\t\r])\p{Cc}/gu, '');
  return isBracketed ? PASTE_START + plain + PASTE_END : plain;
}

/** Reads a control sequence as a key, in kitty's encoding or that of xterm's modifyOtherKeys. */
export function decodeKey(sequence: string): Key {
  const [, list = '', final] = /^([\d:;]+)([@-~])$/.exec(sequence.slice(CSI.length)) ?? [];
  const [[first = 0, shifted, base] = [], [state = 1, event = PRESS] = [], [third = 0] = []] = list
    .split(';')
    .map((field) => field.split(':').map(Number));
  const modifiers = ((state || 1) - 1) & ~LOCKS;
  if (final !== 'u') return { code: final === '~' && first === 27 ? third : 0, shifted: undefined, modifiers, event };
  // On a layout that is not Latin, a key counts as the one in its place on the standard layout.
  return { code: first > 127 && base ? base : first, shifted, modifiers, event };
}
