import { setTimeout as sleep } from 'node:timers/promises';

const GATHERING_MS = 20;

export interface Runs {
  isBusy(): boolean;
  /** They must be paused, and the links separated. */
  onExposed(): void;
}

interface Search {
  /** Whether something has changed since it was last looked at. */
  isDue(): boolean;
  findsLink(): Promise<boolean>;
}

/** Looks for hard links for as long as runs go on and something is due. No run waits for that. */
export class LinkProbe {
  /** Whether a link has been seen while runs go on. */
  isExposed = false;
  looking: Promise<void> | undefined;
  readonly #runs: Runs;
  readonly #search: Search;

  constructor(runs: Runs, search: Search) {
    this.#runs = runs;
    this.#search = search;
  }

  start(): void {
    if (this.looking || this.isExposed || !this.#runs.isBusy() || !this.#search.isDue()) return;
    const done = (isExposed: boolean) => {
      this.looking = undefined;
      this.isExposed = isExposed;
      if (isExposed) this.#runs.onExposed();
      else this.start();
    };
    // Separating meets a fault again, and names it.
    this.looking = sleep(GATHERING_MS)
      .then(() => this.#search.findsLink())
      .then(done, () => done(true));
  }

  /** Once the links have been separated. */
  startAnew(): void {
    this.isExposed = false;
    this.start();
  }
}
