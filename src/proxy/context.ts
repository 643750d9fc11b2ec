import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Handouts } from '../policy/requests/handouts.ts';
import type { Stops } from '../policy/stops.ts';
import type { Verdict } from '../policy/verdict.ts';
import type { EventType } from '../protocol/event-words.ts';
import type { LogEvent } from '../protocol/events.ts';
import type { RenewalFiles } from '../protocol/host-renewal.ts';
import type { SharedFiles } from '../protocol/layout.ts';
import type { ProxyPolicy } from '../protocol/policy.ts';
import type { Questions } from '../protocol/questions.ts';
import type { HostQuestions } from './asking.ts';
import type { Connections } from './connections.ts';
import type { PortFeed } from './port-feed.ts';
import type { PortRelay } from './port-relay.ts';
import type { TokenCounter } from './token-counter.ts';

/** All that the proxy asks of the outside world. */
export interface Network {
  resolve(name: string): Promise<string[]>;
  dial(address: string, port: number, timeoutMs: number): Promise<Socket>;
  /** To a port on the host's loopback. */
  dialHost(port: number): Promise<Duplex>;
}

/** Well above what real clients need, and low enough that one sandbox cannot exhaust its proxy. */
export const LIMITS = {
  headerBytes: 64 * 1024,
  handshakeMs: 30_000,
  /** It only retires idle connections, before a NAT forgets them. A call has no deadline. */
  idleMs: 30_000,
  connections: 4096,
  renewalMs: 20_000,
  heldBytes: 160 * 1024 ** 2,
};

export type Attempt = Pick<LogEvent, 'type' | 'action' | 'host' | 'port' | 'method' | 'path' | 'run'> & {
  type: EventType;
};

/** What every handler works with. */
export interface ProxyContext {
  /** The policy of this moment. A change gives a new object. */
  policy(): ProxyPolicy;
  network: Network;
  /** Starts TLS over a connection to `host`, and verifies the server. */
  secure(socket: Duplex, host: string, protocols?: string[]): Duplex;
  handouts: Handouts;
  limits: typeof LIMITS;
  connections: Connections;
  ports: PortFeed;
  portRelay: PortRelay;
  questions: Questions;
  unlisted: HostQuestions;
  /** Where this proxy may keep files, where the host's are, and the directory that all proxies but a cluster's share. */
  files: Pick<SharedFiles, 'log' | 'control' | 'state' | 'refusedKeys'> &
    RenewalFiles & { renewals: string | undefined };
  /** The emergency stops of this moment. */
  stops(): Stops;
  tokenCounter: TokenCounter;
  record(attempt: Attempt, verdict: Verdict): void;
}
