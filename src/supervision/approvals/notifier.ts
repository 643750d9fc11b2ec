import { WISHES } from '../../policy/verdict.ts';
import type { Question } from '../../protocol/questions.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { notify } from '../desktop.ts';

/** A sandbox chooses how often it asks. */
const PAUSE_MS = 2_000;

/** Shows questions on the desktop, where there is one. */
export class Notifier {
  readonly #caller: Caller;
  readonly #launch: Launch;
  #quietUntil = 0;

  constructor(caller: Caller, launch: Launch) {
    this.#caller = caller;
    this.#launch = launch;
  }

  tell({ id, kind, subject }: Question): void {
    if (performance.now() < this.#quietUntil) return;
    this.#quietUntil = performance.now() + PAUSE_MS;
    const title = `${this.#launch.files.id} wants to ${WISHES[kind]}`;
    void notify(this.#caller, this.#launch, { title, lines: [`lea approve ${id}`, subject] });
  }
}
