import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Logger } from 'pino';
import { isInRange } from '../policy/addresses.ts';
import { INSIDE } from '../policy/inside.ts';
import { directPorts } from '../policy/lookups.ts';
import type { EgressPolicy } from '../policy/rules.ts';
import { answerQuery } from './resolver.ts';
import { CLIENT_OPTIONS } from './server.ts';

/** For a proxy with an address of its own: every name leads there, and it listens where other hosts would. */
export class DirectListeners {
  readonly #address: string;
  readonly #accept: (client: Socket, port: number) => void;
  readonly #logger: Logger;
  readonly #servers = new Map<number, Server>();

  constructor(address: string, accept: (client: Socket, port: number) => void, logger: Logger) {
    this.#address = address;
    this.#accept = accept;
    this.#logger = logger;
  }

  async answerLookups(policy: () => EgressPolicy): Promise<void> {
    const own = Object.values(networkInterfaces())
      .flat()
      .find((each) => each?.address === this.#address);
    const subnet = own?.cidr;
    if (!subnet) throw new Error(`no interface has ${this.#address}`);
    const socket = createSocket('udp4', (query, { port, address }) => {
      // An answer repeats the name, so one to a forged sender would carry it out. Node throws for port 0.
      if (!isInRange(address, subnet) || port === 0) return;
      const answer = answerQuery(query, this.#address, policy());
      if (answer) socket.send(answer, port, address, () => {});
    });
    await once(socket.bind(INSIDE.dnsPort, this.#address), 'listening');
    socket.on('error', (error) => this.#logger.error(error, 'a lookup could not be read'));
  }

  /** Settles when it listens on the policy's ports, and on no others. */
  async follow(policy: EgressPolicy): Promise<void> {
    const wanted = new Set(directPorts(policy));
    for (const [port, server] of this.#servers) {
      if (wanted.has(port)) continue;
      server.close();
      this.#servers.delete(port);
    }
    const added = [...wanted].filter((port) => !this.#servers.has(port));
    await Promise.allSettled(added.map((port) => once(this.#listen(port), 'listening')));
  }

  #listen(port: number): Server {
    const server = createServer(CLIENT_OPTIONS, (client) => {
      client.on('error', () => client.destroy());
      this.#accept(client, port);
    });
    this.#servers.set(port, server);
    server.on('error', (error) => this.#logger.error(error, `port ${port} cannot take connections`));
    return server.listen({ host: this.#address, port, backlog: 4096 });
  }
}
