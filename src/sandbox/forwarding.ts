import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Backend, SandboxPlan } from '../backends/backend.ts';
import { splitList } from '../config/variables.ts';
import { codeOf, LeaError } from '../errors.ts';
import { type PortPair, parsePortPair } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { BRIDGE_PURPOSE } from '../protocol/bridge-end.ts';
import { Bridges } from '../protocol/bridges.ts';
import { readPolicy } from '../protocol/policy.ts';
import { splice } from '../system/splice.ts';
import type { SandboxFiles } from './identity.ts';

/** A browser may take either for `localhost`. */
const LOOPBACKS = ['127.0.0.1', '::1'];

export interface Destination {
  backend: Backend;
  plan: SandboxPlan;
  files: SandboxFiles;
  /** Where each run has a loopback of its own, the one that is meant. Otherwise the first that has the port. */
  run?: string;
  unanswered?(pair: PortPair): void;
}

export function readPortPairs(texts: string[]): PortPair[] {
  return [...new Set(texts.flatMap(splitList))].map((text) => {
    const pair = parsePortPair(text);
    if (pair) return pair;
    const fix = "Give PORT, or HOST_PORT:SANDBOX_PORT. The address is always the host's loopback.";
    throw new LeaError(`${text} is not a port to forward.`, fix, 'usage');
  });
}

export function describePair({ host, inside }: PortPair): string {
  return `http://localhost:${host} leads to port ${inside} in the sandbox`;
}

/** Listens on the host's loopback for each pair, and takes connections into the sandbox. Gives the way to stop. */
export async function forwardPorts(pairs: PortPair[], destination: Destination): Promise<() => void> {
  refuseRelayedPorts(pairs, destination.files);
  const way = new WayIn(destination);
  const servers: Server[] = [];
  const close = () => {
    for (const server of servers) server.close();
    way.close();
  };
  try {
    for (const pair of pairs) {
      for (const host of LOOPBACKS) {
        const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => void way.carry(client, pair));
        servers.push(server);
        await once(server.listen({ host, port: pair.host }), 'listening').catch((error) => explain(error, host, pair));
        server.on('error', () => {});
      }
    }
  } catch (error) {
    close();
    throw error;
  }
  return close;
}

/** One stream to the proxy, opened when it is first needed and again when the proxy has been restarted. */
class WayIn {
  readonly #destination: Destination;
  readonly #bridges = new Bridges();
  readonly #clients = new Set<Socket>();
  #stream: Promise<Duplex> | undefined;

  constructor(destination: Destination) {
    this.#destination = destination;
  }

  async carry(client: Socket, pair: PortPair): Promise<void> {
    this.#clients.add(client);
    client.on('error', () => {}).once('close', () => this.#clients.delete(client));
    try {
      this.#stream ??= this.#open();
      await this.#stream;
      splice(client, await this.#bridges.dial(pair.inside, this.#destination.run));
    } catch {
      client.destroy();
      this.#destination.unanswered?.(pair);
    }
  }

  close(): void {
    for (const client of this.#clients) client.destroy();
    this.#stream?.then((stream) => stream.destroy()).catch(() => {});
  }

  async #open(): Promise<Duplex> {
    const forget = () => {
      this.#stream = undefined;
    };
    const stream = await this.#destination.backend.dialProxy(this.#destination.plan).catch((error) => {
      forget();
      throw error;
    });
    stream.once('close', forget).write(BRIDGE_PURPOSE.wantsSandbox);
    this.#bridges.accept(stream);
    return stream;
  }
}

/** These lead out of the sandbox again, so a connection would go round in a circle or use the sandbox's keys. */
function refuseRelayedPorts(pairs: PortPair[], files: SandboxFiles): void {
  const relayed = [INSIDE.proxyPort, ...(readPolicy(files)?.policy.egress.hostPorts.map(({ port }) => port) ?? [])];
  const pair = pairs.find(({ inside }) => relayed.includes(inside));
  if (!pair) return;
  throw new LeaError(
    `Port ${pair.inside} in the sandbox is lea's own, or leads to the host through egress.hostPorts.`,
    'Have the server listen on another port.',
  );
}

function explain(error: unknown, host: string, pair: PortPair): void {
  const code = codeOf(error);
  if (host === '::1' && (code === 'EADDRNOTAVAIL' || code === 'EAFNOSUPPORT')) return;
  if (code !== 'EADDRINUSE' && code !== 'EACCES') throw error;
  throw new LeaError(
    `Port ${pair.host} on the host ${code === 'EACCES' ? 'is not open to you' : 'is in use'}.`,
    `Choose another for the host's side: HOST_PORT:${pair.inside}`,
  );
}
