import { type Copy, previewOf } from '../../policy/paste/copies.ts';
import { isYes } from '../../policy/text.ts';
import type { Asker } from './asker.ts';

/** After a no, time for the user to interrupt an agent that copies again and again. */
const RESPITE_MS = 3_000;
/** A capital, which one who is typing a prompt will hardly press by chance. */
const ALWAYS = 'A';

/** Gives one terminal those of an agent's copies that the person there agrees to. */
export class Copier {
  readonly #asker: Asker;
  readonly #write: (sequence: string) => void;
  /** The newest, of which the user has not heard. */
  #next: Copy | undefined;
  #isAsking = false;
  #takesAll = false;
  #refusedAt = -Infinity;

  constructor(asker: Asker, write: (sequence: string) => void) {
    this.#asker = asker;
    this.#write = write;
  }

  /** Whether a copy has had no answer. */
  get isWaiting(): boolean {
    return this.#isAsking;
  }

  offer(copy: Copy): void {
    if (performance.now() - this.#refusedAt < RESPITE_MS) return;
    if (this.#takesAll) return this.#write(copy.sequence);
    if (this.#isAsking) this.#next = copy;
    else void this.#ask(copy);
  }

  async #ask({ text, sequence }: Copy): Promise<void> {
    this.#isAsking = true;
    const key = await this.#asker.ask([
      'The agent wants to replace your clipboard with:',
      ...previewOf(text).map((line) => `  ${line}`),
      `Copy it? ${ALWAYS} also takes its later copies. [y/N]`,
    ]);
    const next = this.#next;
    [this.#isAsking, this.#next, this.#takesAll] = [false, undefined, key === ALWAYS];
    if (this.#takesAll || isYes(key)) this.#write(sequence);
    else this.#refusedAt = performance.now();
    if (next) this.offer(next);
  }
}
