import type { GuestProcess } from '../backends/backend.ts';
import { type Cover, missingCovers } from '../sandbox/checkout/covers.ts';
import { allDone } from '../system/waiting.ts';

/** A sandbox's guests, each with the covers that it has. */
export class Walls {
  readonly #guests = new Map<GuestProcess, Set<string>>();
  #isPaused = false;

  get canMount(): boolean {
    return [...this.#guests.keys()].every(({ mount }) => mount);
  }

  /** The keys of the covers that every guest has. */
  get mounted(): ReadonlySet<string> {
    const [first = [], ...rest] = this.#guests.values();
    return new Set([...first].filter((key) => rest.every((keys) => keys.has(key))));
  }

  add(guest: GuestProcess, covers: Cover[]): void {
    this.#guests.set(guest, new Set(covers.map(({ key }) => key)));
  }

  remove(guest: GuestProcess): void {
    this.#guests.delete(guest);
  }

  clear(): void {
    this.#guests.clear();
    this.#isPaused = false;
  }

  async pause(): Promise<void> {
    this.#isPaused = true;
    await this.#each((guest) => guest.pause());
  }

  async resume(): Promise<void> {
    if (!this.#isPaused) return;
    await this.#each((guest) => guest.resume());
    this.#isPaused = false;
  }

  end(): Promise<void> {
    return this.#each((guest) => guest.end());
  }

  missing(covers: Cover[]): Cover[] {
    return this.#guests.size > 0 ? missingCovers(covers, this.mounted) : [];
  }

  /** The covers do not count as mounted until `confirm`. */
  mount(covers: Cover[]): Promise<void> {
    return this.#each(async (guest, keys) => guest.mount?.(missingCovers(covers, keys)));
  }

  /** One that is no longer wanted is forgotten, since its mount may have gone with its file. */
  confirm(covers: Cover[]): void {
    for (const guest of this.#guests.keys()) this.add(guest, covers);
  }

  /** A guest that has gone meanwhile is no fault. */
  #each(work: (guest: GuestProcess, keys: Set<string>) => Promise<void>): Promise<void> {
    const attempt = ([guest, keys]: [GuestProcess, Set<string>]) =>
      work(guest, keys).catch((error) => {
        if (!guest.stream.destroyed) throw error;
      });
    return allDone([...this.#guests].map(attempt));
  }
}
