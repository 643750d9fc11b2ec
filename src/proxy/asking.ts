import { setTimeout as sleep } from 'node:timers/promises';
import type { Refusal } from '../policy/verdict.ts';
import { entryToAsk, refuseUnapproved } from '../policy/verdict.ts';
import type { Asker, Questions } from '../protocol/questions.ts';

/** Clients try again at once, and the user should not have to say no again. */
const NO_HOLDS_MS = 5 * 60_000;

/** Holds connections to unlisted hosts, and requests that lack a rule, while the user decides. */
export class HostQuestions {
  readonly #questions: Questions;
  readonly #rejected = new Set<string>();

  constructor(questions: Questions) {
    this.#questions = questions;
  }

  /** Gives the refusal that stands, or nothing if it is to be decided again: an approval works by adding to the policy. */
  async settle(refusal: Refusal, decide: () => object, isGone: () => boolean): Promise<Refusal | undefined> {
    const entry = entryToAsk(refusal);
    if (entry === undefined) return refusal;
    if (this.#rejected.has(entry)) return refuseUnapproved('rejected', refusal.fix);
    const isMoot = () => {
      const now = decide();
      return !('code' in now) || now.code !== refusal.code;
    };
    const asker: Asker = { isGone, isMoot };
    const outcome = await this.#questions.ask(
      { kind: entry.includes(' ') ? 'request' : 'host', subject: entry, entries: [entry] },
      asker,
    );
    if (outcome === 'approved' || isMoot()) return undefined;
    if (outcome === 'rejected') {
      this.#rejected.add(entry);
      void sleep(NO_HOLDS_MS, entry, { ref: false }).then(() => this.#rejected.delete(entry));
    }
    return refuseUnapproved(outcome, refusal.fix);
  }
}
