import type { Duplex } from 'node:stream';
import { BRIDGE_PURPOSE, serveBridge } from '../protocol/bridge-end.ts';
import { Bridges } from '../protocol/bridges.ts';
import { Connections } from './connections.ts';

const MOST_GUESTS = 256;

/** Where the host's loopback and the sandbox's meet. Neither can reach the other, and both can reach the proxy. */
export class Crossing {
  readonly #launchers = new Bridges();
  readonly #guests = new Bridges();
  readonly #connections: Connections;
  readonly #isOpen: () => boolean;

  /** Forwarded ports carry traffic only while `isOpen`. */
  constructor(connections = new Connections(), isOpen = () => true) {
    this.#connections = connections;
    this.#isOpen = isOpen;
  }

  acceptLauncher(stream: Duplex): void {
    stream.on('error', () => {});
    stream.once('readable', () => {
      const purpose = String(stream.read(1));
      if (purpose === BRIDGE_PURPOSE.offersHost) this.#launchers.accept(stream);
      else if (purpose === BRIDGE_PURPOSE.wantsSandbox)
        void serveBridge(stream, (port, run) => this.#dialGuest(port, run));
      else stream.destroy();
    });
  }

  /** `run` is given by a guest whose loopback belongs to one run. */
  acceptGuest(stream: Duplex, run: string | undefined): void {
    if (this.#guests.size < MOST_GUESTS) this.#guests.accept(stream, run);
    else stream.destroy();
  }

  dialHost(port: number): Promise<Duplex> {
    return this.#launchers.dial(port);
  }

  async #dialGuest(port: number, run: string | undefined): Promise<Duplex | undefined> {
    if (!this.#isOpen()) return undefined;
    const stream = await this.#guests.dial(port, run);
    this.#connections.keepWhile(stream, this.#isOpen);
    return stream.destroyed ? undefined : stream;
  }
}
