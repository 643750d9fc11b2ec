import { type Copy, previewOf } from '../../policy/paste/copies.ts';
import { isYes } from '../../policy/text.ts';
import type { Asker } from './asker.ts';

/** A question in the middle of a sentence would take the rest of its keys. */
const TYPING_MS = 700;
/** After a no, time to interrupt a program that copies again and again. After a yes, some send the same text once more. */
const RESPITE_MS = 3_000;
const ALWAYS = 'A';

/** One terminal that is attached to a run. */
export interface CopyTerminal {
  asker: Asker;
  /** False while it is suspended, and once it has left. */
  isThere(): boolean;
  write(sequence: string): void;
}

/** Gives one terminal those of a run's copies that the person there agrees to. */
export class Copier {
  readonly #terminal: CopyTerminal;
  /** The newest, of which the user has not heard. */
  #next: Copy | undefined;
  #asking: Promise<void> | undefined;
  #hasLost = false;
  #last: { at: number; isTaken: boolean; text: string } | undefined;
  #takesAll = false;

  constructor(terminal: CopyTerminal) {
    this.#terminal = terminal;
  }

  /** Whether a copy has yet to get its answer, or has gone without one. */
  get hasUnanswered(): boolean {
    return this.#asking !== undefined || this.#hasLost;
  }

  offer(copy: Copy): void {
    const last = this.#last;
    if (last && performance.now() - last.at < RESPITE_MS && (!last.isTaken || last.text === copy.text)) return;
    if (this.#takesAll && this.#terminal.isThere()) this.#terminal.write(copy.sequence);
    else if (this.#asking) this.#next = copy;
    else this.#asking = this.#ask(copy);
  }

  async settled(): Promise<void> {
    while (this.#asking) await this.#asking;
  }

  async #ask({ text, sequence }: Copy): Promise<void> {
    const { asker, isThere, write } = this.#terminal;
    while (asker.quietMs < TYPING_MS) await new Promise((wake) => setTimeout(wake, TYPING_MS - asker.quietMs));
    const lines = [
      'The sandbox wants to replace your clipboard with:',
      ...previewOf(text).map((line) => `  ${line}`),
      `Copy it? ${ALWAYS} also takes its later copies. [y/N]`,
    ];
    // Awaited either way, so that `offer` has stored this promise before it is cleared.
    const key = await (isThere() ? asker.ask(lines) : undefined);
    const [next, isTaken] = [this.#next, key === ALWAYS || isYes(key)];
    [this.#asking, this.#next] = [undefined, undefined];
    this.#takesAll ||= key === ALWAYS;
    this.#hasLost ||= key === undefined;
    this.#last = { at: performance.now(), isTaken, text };
    if (isTaken) write(sequence);
    if (next) this.offer(next);
  }
}
