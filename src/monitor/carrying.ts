import { messageOf } from '../errors.ts';
import { withLock } from '../system/lock.ts';
import type { Carrier } from '../workspace/git/carrier.ts';
import type { Listing } from '../workspace/listing.ts';
import type { Watcher } from '../workspace/watcher.ts';

/** One git command writes several files. */
const GATHERING_MS = 40;
const RETRY_MS = 200;
/** A run that goes on beside one that has ended can keep a lock for as long as it likes. */
const ROUNDS_WAITED_FOR = 5;

export interface CarryingOptions {
  watcher: Watcher;
  carrier: Carrier;
  lock: string;
  isIdle(): boolean;
  /** Whether the git directories on the host are still those that the sandbox was started with. */
  isIntact(): boolean;
  tell(message: string): void;
  /** After each round, since the user's index and settings decide what is hidden and held. */
  onRound(): void;
}

/** Carries between the sandbox's git directories and the user's whenever either side has changed. */
export class Carrying {
  readonly #options: CarryingOptions;
  readonly #listings = new Map<string, Listing>();
  #isDirty = true;
  #isClosed = false;
  #timer: NodeJS.Timeout | undefined;
  #round: Promise<void> = Promise.resolve();

  constructor(options: CarryingOptions) {
    this.#options = options;
    this.#watch();
  }

  /** Settles when what has been done so far has been carried. */
  async flush(): Promise<void> {
    await this.#options.watcher.drain();
    this.#options.watcher.recover();
    await this.#round;
    for (let round = 0; this.#isDirty && round < ROUNDS_WAITED_FOR; round++) await this.#carry();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    for (const listing of this.#listings.values()) this.#options.watcher.forget(listing);
    await this.#round;
  }

  #watch(): void {
    const { watcher, carrier } = this.#options;
    for (const { root, skips } of carrier.watched().filter((one) => !this.#listings.has(one.root))) {
      const onChange = (paths: string[]) => {
        if (paths.length === 0 || paths.some((path) => !skips(path) && !path.endsWith('.lock')))
          this.wake(GATHERING_MS);
      };
      this.#listings.set(root, watcher.watch(root, { enters: (path) => !skips(path), notes: () => false, onChange }));
    }
  }

  /** Asks for a round. */
  wake(delayMs: number): void {
    this.#isDirty = true;
    if (!this.#isClosed) this.#timer ??= setTimeout(() => void this.#carry(), delayMs).unref();
  }

  #carry(): Promise<void> {
    this.#round = this.#round.then(async () => {
      const { carrier, lock, isIdle, isIntact, tell, onRound } = this.#options;
      clearTimeout(this.#timer);
      this.#timer = undefined;
      if (!this.#isDirty) return;
      this.#isDirty = false;
      if (this.#isClosed) return;
      if (!isIntact())
        return tell('a git directory was replaced on the host, so no commit crosses until the sandbox restarts');
      try {
        const { messages, again } = await withLock(lock, () => carrier.carry({ isIdle: isIdle() }));
        for (const message of messages) tell(message);
        if (again) this.wake(RETRY_MS);
        if (!this.#isClosed) this.#watch();
      } catch (error) {
        this.#isDirty = true;
        tell(`git's changes could not be carried: ${messageOf(error)}; the sandbox keeps them, and lea tries again`);
      }
      onRound();
    });
    return this.#round;
  }
}
