import type { Program } from '../sandbox/program.ts';

/** An agent at work keeps a spinner or a clock going. */
const STILL_MS = 3_000;
/** Work that nobody asked for must last, since a hint that fades or a new size changes the screen too. */
const UNASKED_WORK_MS = 10_000;
/** A sandbox chooses how often it comes to wait. */
const PAUSE_MS = 30_000;

/** One look at a run's terminal. */
export interface Glance {
  now: number;
  /** The screen's text. Undefined unless bracketed paste is on, which is how a program says that it reads a line. */
  prompt: string | undefined;
  isAttached: boolean;
}

/** Whether its command line gives it something to do: a sentence, or a first word that is no option. */
export function startsWithWork(program: Program): boolean {
  if (program.kind === 'shell') return false;
  const args = program.kind === 'agent' ? program.args : program.command.slice(1);
  return args.some((word, at) => /\s/.test(word) || (at === 0 && !word.startsWith('-')));
}

/** Tells from a run's screen when it sits at its prompt, and when that is news. */
export class PromptWatch {
  isWaiting = false;
  #hasWorked: boolean;
  #prompt: string | undefined;
  #changed = 0;
  /** When it last left its prompt. Starting up is no work, however long it takes. */
  #left = Number.POSITIVE_INFINITY;
  #quietUntil = 0;

  constructor(hasWork: boolean) {
    this.#hasWorked = hasWork;
  }

  /** Enter gives it something to do. */
  noteInput(bytes: Buffer, now: number): void {
    if (!['\r', '\n', '\x1b[13u'].some((key) => bytes.includes(key))) return;
    this.#hasWorked = true;
    this.#changed = now;
  }

  /** True once for each wait that follows work, and that nobody is there to see. */
  look({ now, prompt, isAttached }: Glance): boolean {
    if (prompt === undefined || prompt !== this.#prompt) this.#changed = now;
    this.#prompt = prompt;
    const wasWaiting = this.isWaiting;
    this.isWaiting = now - this.#changed >= STILL_MS;
    if (wasWaiting && !this.isWaiting) this.#left = now;
    if (!this.isWaiting) {
      this.#hasWorked ||= this.#changed - this.#left >= UNASKED_WORK_MS;
      return false;
    }
    if (isAttached) this.#hasWorked = false;
    if (!this.#hasWorked || now < this.#quietUntil) return false;
    this.#hasWorked = false;
    this.#quietUntil = now + PAUSE_MS;
    return true;
  }
}
