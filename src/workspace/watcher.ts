import { readFileSync, watch } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ifPresent } from '../system/files.ts';
import { childOf, decodeName, native } from '../system/names.ts';
import { Listing, type ListingRules, type Observe } from './listing.ts';

const IS_LINUX = process.platform === 'linux';

export interface Watched extends ListingRules {
  /** Some paths have been written, made or removed. `isNotable` if the listing has changed. */
  onChange(paths: string[], isNotable: boolean): void;
}

interface Pending {
  rules: Watched;
  /** Each with whether its name may now lead to something else. */
  events: Map<string, boolean>;
}

/** Keeps listings up to date. A process has one, since all its watches share one queue in the kernel. */
export class Watcher {
  readonly #listings = new Map<Listing, Pending>();
  readonly #onLoss: () => void;
  /** Node does not tell when that queue has overflowed, but it cannot without as many events coming at once. */
  readonly #burstLimit: number;
  #burst = 0;
  #isScheduled = false;
  #hasLost = false;

  /** After `onLoss` the listings are not to be trusted until `recover` has returned. */
  constructor(onLoss: () => void, burstLimit = queueLength() / 2) {
    this.#onLoss = onLoss;
    this.#burstLimit = burstLimit;
  }

  get hasLost(): boolean {
    return this.#hasLost;
  }

  watch(root: string, rules: Watched): Listing {
    const pending: Pending = { rules, events: new Map() };
    const observe: Observe = (handle, directory) => {
      // Elsewhere one watch covers a whole tree.
      if (!IS_LINUX && directory !== '') return undefined;
      const options = { encoding: 'buffer', persistent: false, recursive: !IS_LINUX } as const;
      return watch(native(`${handle}/.`), options, (type, name) => {
        const path = childOf(directory, decodeName(name ?? Buffer.from('.')));
        if (name && name.toString() !== '.') pending.events.set(path, type === 'rename' || !!pending.events.get(path));
        this.#count();
      })
        .on('error', () => this.#lose())
        .on('close', () => this.#burst++);
    };
    const listing = new Listing(root, rules, observe).scan();
    this.#listings.set(listing, pending);
    return listing;
  }

  forget(listing: Listing): void {
    this.#listings.delete(listing);
    listing.close();
  }

  /** Settles once all that happened before the call has been told. */
  async drain(): Promise<void> {
    // Only Linux has an event queued by the time that the write returns.
    if (!IS_LINUX) this.#hasLost = true;
    await nextTurn();
    await nextTurn();
    this.#deliver();
  }

  /** Reads every tree again if events may have been lost. Throws if one cannot be watched. */
  recover(): void {
    if (!this.#hasLost) return;
    for (const listing of this.#listings.keys()) listing.scan();
    this.#hasLost = false;
    for (const { rules } of this.#listings.values()) rules.onChange([], true);
  }

  /** As little as can be is done for each event, so that a flood of them cannot hold up the pause. */
  #count(): void {
    this.#burst++;
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => this.#deliver());
  }

  #deliver(): void {
    if (this.#isScheduled && this.#burst >= this.#burstLimit) this.#lose();
    if (this.#isScheduled) this.#burst = 0;
    this.#isScheduled = false;
    for (const [listing, { rules, events }] of this.#listings) {
      const batch = [...events];
      events.clear();
      if (batch.length === 0 || this.#hasLost) continue;
      try {
        const notable = batch.filter(([path, isRenamed]) => isRenamed && listing.refresh(path));
        rules.onChange(
          batch.map(([path]) => path),
          notable.length > 0,
        );
      } catch {
        // `recover` meets the same fault, and names it.
        this.#lose();
      }
    }
  }

  #lose(): void {
    this.#hasLost = true;
    this.#onLoss();
  }
}

function queueLength(): number {
  return Number(ifPresent(() => readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'))) || 16_384;
}
