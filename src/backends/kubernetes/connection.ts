import { setTimeout as sleep } from 'node:timers/promises';
import { LeaError } from '../../errors.ts';

const RETRY_MS = { first: 250, most: 15_000 };

export interface Closable {
  closed: Promise<unknown>;
  close(): void;
}

/** A connection to a pod, which is opened when it is needed, and again when it has broken. */
export class Connection<T extends Closable> {
  /** Undefined while it is broken. */
  current: T | undefined;
  readonly #open: () => Promise<T>;
  readonly #closing = new AbortController();
  #opening: Promise<T> | undefined;
  #last: T | undefined;

  constructor(open: () => Promise<T>) {
    this.#open = open;
  }

  /** Throws, with the cause, if it cannot be had now. */
  get(): Promise<T> {
    this.#opening ??= this.#openAnew().catch((error) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** Does something that can safely be done twice, since a connection may have broken unnoticed. */
  async use<R>(work: (connection: T) => Promise<R>): Promise<R> {
    const first = await this.get();
    try {
      return await work(first);
    } catch {
      this.#drop(first);
      return work(await this.get());
    }
  }

  /** Gives `work` each connection in turn, until this is closed. `pauseAfter` hears of each failure, and can ask for a longer pause. */
  async keep(work: (connection: T) => Promise<unknown>, pauseAfter: (error: unknown) => number): Promise<void> {
    const { signal } = this.#closing;
    for (let pauseMs = 0; !signal.aborted; pauseMs = Math.min(2 * pauseMs + RETRY_MS.first, RETRY_MS.most)) {
      const began = performance.now();
      let leastMs = 0;
      try {
        const connection = await this.get();
        await work(connection).finally(() => this.#drop(connection));
        if (performance.now() - began > RETRY_MS.most) pauseMs = 0;
      } catch (error) {
        if (!signal.aborted) leastMs = pauseAfter(error);
      }
      // Somebody who needs it may open it meanwhile.
      for (const until = performance.now() + Math.max(pauseMs, leastMs); performance.now() < until; ) {
        if (this.current || signal.aborted) break;
        await sleep(RETRY_MS.first);
      }
    }
  }

  close(): void {
    this.#closing.abort(new LeaError('The sandbox has stopped.', 'Run it again.'));
    if (this.current) this.#drop(this.current);
  }

  async #openAnew(): Promise<T> {
    const { signal } = this.#closing;
    // It may still be writing down what has crossed.
    await this.#last?.closed;
    signal.throwIfAborted();
    const connection = await this.#open();
    if (signal.aborted) connection.close();
    signal.throwIfAborted();
    this.current = this.#last = connection;
    void connection.closed.then(() => this.#drop(connection));
    return connection;
  }

  #drop(connection: T): void {
    if (this.current === connection) [this.current, this.#opening] = [undefined, undefined];
    connection.close();
  }
}
