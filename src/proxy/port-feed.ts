import { once } from 'node:events';
import type { Duplex } from 'node:stream';

const PATIENCE_MS = 1_000;

/** Tells each guest which of the host's ports to listen on, a line at a time. A guest answers when it has done so. */
export class PortFeed {
  readonly #guests = new Set<Duplex>();
  #line = '\n';

  get hasGuest(): boolean {
    return this.#guests.size > 0;
  }

  subscribe(guest: Duplex): void {
    this.#guests.add(guest);
    guest.once('end', () => guest.destroy()).once('close', () => this.#guests.delete(guest));
    guest.resume().write(this.#line);
  }

  /** Settles when the guests have answered, or have had their time. */
  async announce(ports: number[]): Promise<void> {
    const line = `${ports.join(' ')}\n`;
    if (line === this.#line) return;
    this.#line = line;
    const signal = AbortSignal.timeout(PATIENCE_MS);
    await Promise.allSettled([...this.#guests].map((guest) => guest.write(line) && once(guest, 'data', { signal })));
  }
}
