import { CANCEL, ESC } from '../../policy/escape-parser.ts';
import { plainText } from '../../policy/text.ts';

/** An answer is a key that comes by itself, between two pauses: never a part of what is pasted or typed. */
const PAUSE_MS = 400;
const INTERRUPT = '\x03';

/** Shows text in place of the run, which cannot draw over it. Gives the function that brings the run back. */
export type Cover = (text: string) => () => void;

/** Puts lea's questions, one at a time, to the person at a terminal that shows a run. */
export class Asker {
  readonly #cover: Cover;
  /** The first is on the screen. */
  readonly #questions: { lines: string[]; answer(key: string | undefined): void }[] = [];
  #uncover: (() => void) | undefined;
  #since = 0;
  #typedAt = -Infinity;
  /** Takes the last key for the answer, unless another follows. */
  #taking: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(cover: Cover) {
    this.#cover = cover;
  }

  get isAsking(): boolean {
    return this.#questions.length > 0;
  }

  /** How long ago a key was last typed, with a question or without. */
  get quietMs(): number {
    return performance.now() - this.#typedAt;
  }

  /** The key that was pressed, or undefined if it is closed first. */
  async ask(lines: string[]): Promise<string | undefined> {
    if (this.#isClosed) return undefined;
    return new Promise((answer) => this.#questions.push({ lines, answer }) === 1 && this.#showNext());
  }

  /** Is given all input, and tells whether it was for a question. */
  hear(typed: string): boolean {
    const now = performance.now();
    const isKey = typed === ESC || !typed.startsWith(ESC);
    if (isKey) this.#typedAt = now;
    if (!this.isAsking) return false;
    // Many end an answer with Enter.
    if (this.#taking && (typed === '\r' || !isKey)) return true;
    const isAlone = now - this.#since >= PAUSE_MS;
    this.#since = now;
    this.#stopTaking();
    if (typed === INTERRUPT) this.#answer(typed);
    else if (isKey && isAlone) this.#taking = setTimeout(() => this.#answer(typed), PAUSE_MS);
    return true;
  }

  /** Brings the run back at once, and asks no more. */
  close(): void {
    this.#isClosed = true;
    for (const { answer } of this.#questions.splice(0)) answer(undefined);
    this.#showNext();
  }

  #answer(key: string): void {
    this.#questions.shift()?.answer(key);
    this.#showNext();
  }

  #stopTaking(): void {
    clearTimeout(this.#taking);
    this.#taking = undefined;
  }

  #showNext(): void {
    this.#stopTaking();
    const [next] = this.#questions;
    this.#uncover?.();
    this.#uncover = next && this.#cover(`${CANCEL}\r\nlea: ${next.lines.map(plainText).join('\r\n')} `);
    this.#since = performance.now();
  }
}
