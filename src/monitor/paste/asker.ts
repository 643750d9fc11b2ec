import { CANCEL, ESC } from '../../policy/escape-parser.ts';
import { plainText } from '../../policy/text.ts';

/** An answer is a key that comes by itself, after a pause: never the rest of what was pasted or typed. */
const PAUSE_MS = 400;

/** Shows text in place of the run, which cannot draw over it. Gives the function that brings the run back. */
export type Cover = (text: string) => () => void;

/** Puts lea's questions, one at a time, to the person at a terminal that shows a run. */
export class Asker {
  readonly #cover: Cover;
  /** The first is on the screen. */
  readonly #questions: { lines: string[]; answer(key: string | undefined): void }[] = [];
  #uncover: (() => void) | undefined;
  #since = 0;
  #isClosed = false;

  constructor(cover: Cover) {
    this.#cover = cover;
  }

  get isAsking(): boolean {
    return this.#questions.length > 0;
  }

  /** The key that was pressed, or undefined if it is closed first. */
  async ask(lines: string[]): Promise<string | undefined> {
    if (this.#isClosed) return undefined;
    return new Promise((answer) => this.#questions.push({ lines, answer }) === 1 && this.#showNext());
  }

  hear(typed: string): void {
    const now = performance.now();
    const isKey = now - this.#since >= PAUSE_MS && (typed === ESC || !typed.startsWith(ESC));
    this.#since = now;
    if (!isKey) return;
    this.#questions.shift()?.answer(typed);
    this.#showNext();
  }

  /** Brings the run back at once, and asks no more. */
  close(): void {
    this.#isClosed = true;
    for (const { answer } of this.#questions.splice(0)) answer(undefined);
    this.#showNext();
  }

  #showNext(): void {
    const [next] = this.#questions;
    this.#uncover?.();
    this.#uncover = next && this.#cover(`${CANCEL}\r\nlea: ${next.lines.map(plainText).join('\r\n')} `);
    this.#since = performance.now();
  }
}
