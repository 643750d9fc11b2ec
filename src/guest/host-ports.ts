import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { createInterface } from 'node:readline';
import { HOST_LOOPBACK } from '../policy/rules.ts';
import { type DialProxy, openRoute, openTunnel, relayingTo } from './proxy-link.ts';

/** Listens on the sandbox's loopback for each port that the user has opened on the host's. */
export class HostPorts {
  readonly #dial: DialProxy;
  readonly #listeners = new Map<number, Server[]>();

  constructor(dial: DialProxy) {
    this.#dial = dial;
  }

  /** Follows the proxy's list until the proxy goes. Tells whether it was there at all. */
  async follow(onApplied: () => void): Promise<boolean> {
    const feed = await openRoute(this.#dial, { name: 'host-ports' }).catch(() => undefined);
    if (!feed) return false;
    try {
      for await (const line of createInterface({ input: feed })) {
        await this.#apply(line.split(' ').filter(Boolean).map(Number));
        feed.write('done\n');
        onApplied();
      }
    } catch {
      // A proxy that crashes resets the connection.
    }
    feed.destroy();
    return true;
  }

  async #apply(ports: number[]): Promise<void> {
    for (const [port, servers] of this.#listeners) {
      if (ports.includes(port)) continue;
      for (const server of servers) server.close();
      this.#listeners.delete(port);
    }
    const added = ports.filter((port) => !this.#listeners.has(port));
    // A port that a program inside has already taken stays that program's.
    await Promise.allSettled(added.flatMap((port) => this.#listen(port)).map((server) => once(server, 'listening')));
  }

  #listen(port: number): Server[] {
    const relay = relayingTo(() => openTunnel(this.#dial, `${HOST_LOOPBACK}:${port}`));
    const servers = ['127.0.0.1', '::1'].map((host) =>
      createServer({ allowHalfOpen: true, noDelay: true }, relay)
        .on('error', () => {})
        .listen({ host, port }),
    );
    this.#listeners.set(port, servers);
    return servers;
  }
}
