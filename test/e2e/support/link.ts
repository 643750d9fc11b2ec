import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

/** A TCP relay that stands for the network between a user and a server. */
export class Link {
  #state: 'up' | 'cut' | 'frozen' = 'up';
  readonly #pairs = new Set<[Socket, Socket]>();
  readonly #server;

  constructor(host: string, port: number) {
    this.#server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
      if (this.#state === 'cut') return near.resetAndDestroy();
      const pair: [Socket, Socket] = [near, connect({ host, port, allowHalfOpen: true, noDelay: true })];
      this.#pairs.add(pair);
      for (const socket of pair) socket.on('error', () => {}).on('close', () => this.#settle(pair));
      if (this.#state === 'up') this.#join(pair);
    });
  }

  /** Gives the port. */
  async listen(address: string): Promise<number> {
    await once(this.#server.listen(0, address), 'listening');
    return this.#server.address().port;
  }

  /** Ends every connection, and resets each new one. */
  cut() {
    this.#state = 'cut';
    for (const socket of [...this.#pairs].flat()) socket.destroy();
    this.#pairs.clear();
  }

  /** As a closed laptop: nothing passes on any connection, old or new, and neither side is told. */
  freeze() {
    this.#state = 'frozen';
    for (const socket of [...this.#pairs].flat()) socket.unpipe();
  }

  /** Frozen connections go on from where they were. Cut them first for a sleep that they do not survive. */
  restore() {
    if (this.#state === 'up') return;
    this.#state = 'up';
    for (const pair of this.#pairs) {
      this.#join(pair);
      this.#settle(pair);
    }
  }

  close() {
    this.cut();
    this.#server.close();
  }

  #join([near, far]: [Socket, Socket]) {
    near.pipe(far).pipe(near);
  }

  /** Once one side has gone, the other follows as soon as it has what was sent to it. */
  #settle(pair: [Socket, Socket]) {
    if (this.#state !== 'up' || !pair.some((socket) => socket.destroyed)) return;
    for (const socket of pair) socket.destroySoon();
    this.#pairs.delete(pair);
  }
}
