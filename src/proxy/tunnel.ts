import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Protocol } from '../policy/egress.ts';
import { formatAuthority, normaliseHost, type Target } from '../policy/hosts.ts';
import { checkOpening, type Opening, readOpening } from '../policy/opening.ts';
import { type Admission, decideTunnel } from '../policy/requests/decide.ts';
import { explainRefusal, type Refusal, refuse, type Verdict } from '../policy/verdict.ts';
import type { ProxyPolicy } from '../protocol/policy.ts';
import { splice } from '../system/splice.ts';
import { carryInBulk, ReadBuffers } from './bulk.ts';
import type { ProxyContext } from './context.ts';
import { readFirst } from './first-bytes.ts';
import { type Answer, answerAndClose, ESTABLISHED } from './http.ts';
import { explainFailure, Refused, reach } from './reach.ts';

const MOST_VERDICTS = 256;
const TLS_ACCESS_DENIED = Buffer.from([0x15, 3, 3, 0, 2, 2, 49]);

/** What takes over a connection whose every request must be decided. */
export interface Requests {
  /** Without a host, each request's `Host` names it. */
  plain(client: Duplex, target: Partial<Target>): void;
  terminated(client: Duplex, target: Target): Promise<void>;
}

type Admitted = Admission & { allowed: true; rule: string };

/** Connections to hosts. Nothing that a client sends is passed on until its first bytes have been checked. */
export class Tunnels {
  readonly #context: ProxyContext;
  readonly #requests: Requests;
  /** The latest for each host, under `#policy`. */
  readonly #decided = new Map<string, { port: number; verdict: Verdict<Admission> }>();
  #policy: ProxyPolicy | undefined;
  readonly #buffers = new ReadBuffers();

  constructor(context: ProxyContext, requests: Requests) {
    this.#context = context;
    this.#requests = requests;
  }

  /** Answers a CONNECT. */
  async open(client: Duplex, target: Target | undefined): Promise<void> {
    if (!target)
      return answerAndClose(client, this.#refuse(target, refuse('bad-host', 'it names no valid host and port')));
    const admission = await this.#admit(client, target);
    if (!admission.allowed) return answerAndClose(client, this.#refuse(target, admission));
    const upstream = admission.isTerminated ? undefined : await this.#dial(client, target, admission);
    if (upstream && 'status' in upstream) return answerAndClose(client, upstream);
    client.write(ESTABLISHED);
    if (upstream && admission.reach === 'host') return splice(client, upstream);

    // Where any protocol is allowed, the server may be the one that speaks first.
    const raw = admission.tunnel.includes('other') ? upstream : undefined;
    raw?.pipe(client);
    const opening = await awaitOpening(client, upstream, raw ? undefined : this.#context.limits.handshakeMs);
    raw?.unpipe(client);
    const refusal = opening && checkOpening(target, admission, opening);
    if (opening && !refusal) return this.#carry(client, target, admission, opening.protocol, upstream);
    upstream?.destroy();
    hangUp(client, opening, refusal && this.#refuse(target, refusal));
  }

  /** Takes a connection from a program that knows of no proxy. Its first bytes say which host it wants. */
  async acceptDirect(client: Duplex, port: number): Promise<void> {
    client.on('error', () => client.destroy());
    const opening = await awaitOpening(client, undefined, this.#context.limits.handshakeMs);
    if (opening?.protocol === 'http') return this.#requests.plain(client, { port });
    const host = opening?.protocol === 'tls' ? normaliseHost(opening.serverName ?? '') : undefined;
    if (!opening || host === undefined) {
      const refusal = refuse(
        'protocol',
        'without the proxy variables, a connection must be HTTP, or TLS that names a server',
      );
      return hangUp(client, opening, opening && this.#refuse(undefined, refusal));
    }
    const target = { host, port };
    const admission = await this.#admit(client, target);
    const isTunnel = admission.allowed && !admission.isTerminated && admission.tunnel.includes('tls');
    const upstream = isTunnel ? await this.#dial(client, target, admission, { isTold: false }) : undefined;
    if (isTunnel && upstream && !('status' in upstream)) return this.#carry(client, target, admission, 'tls', upstream);
    // Only inside TLS can it be told of a refusal or a failure, so its request meets that in turn.
    return this.#requests.terminated(client, target);
  }

  async #admit(client: Duplex, target: Target): Promise<Admitted | Refusal> {
    const { policy, unlisted } = this.#context;
    const decide = () => this.#decide(target);
    const first = decide();
    if (first.allowed || !policy().egress.asks) return first;
    return (await unlisted.settle(first, decide, () => client.destroyed || client.readableEnded)) ?? decide();
  }

  /** A plain tunnel's verdict follows from the policy alone, so it stands until the policy is another. */
  #decide(target: Target): Verdict<Admission> {
    const policy = this.#context.policy();
    if (policy !== this.#policy || this.#decided.size >= MOST_VERDICTS) this.#decided.clear();
    this.#policy = policy;
    const last = this.#decided.get(target.host);
    if (last?.port === target.port) return last.verdict;
    const verdict = decideTunnel(target, policy, this.#context.handouts);
    if (verdict.allowed && !verdict.isTerminated) this.#decided.set(target.host, { port: target.port, verdict });
    return verdict;
  }

  /** Records the verdict, unless the client is yet to be told of a failure. */
  async #dial(client: Duplex, target: Target, admission: Admitted, { isTold = true } = {}): Promise<Duplex | Answer> {
    const { record, connections } = this.#context;
    const attempt = { type: 'egress', action: 'connect', host: target.host, port: target.port } as const;
    try {
      const upstream = await reach(this.#context, target, admission);
      record(attempt, admission);
      connections.keepWhile(upstream, () => {
        const now = this.#decide(target);
        return now.allowed && (admission.reach !== 'internal' || now.reach === 'internal');
      });
      if (client.destroyed) upstream.destroy();
      return upstream;
    } catch (error) {
      if (isTold && error instanceof Refused) return this.#refuse(target, error.refusal);
      if (isTold) record(attempt, admission);
      return { status: 502, text: explainFailure(formatAuthority(target), error) };
    }
  }

  async #carry(client: Duplex, target: Target, admission: Admitted, protocol: Protocol, dialled: Duplex | undefined) {
    const isSeen = (now: Admission) => protocol === 'http' || (protocol === 'tls' && now.isTerminated);
    // A tunnel ends when a new rule or token means that its requests must be seen.
    this.#context.connections.keepWhile(client, () => {
      const now = this.#decide(target);
      return now.allowed && now.tunnel.includes(protocol) && (isSeen(admission) || !isSeen(now));
    });
    if (isSeen(admission)) {
      dialled?.destroy();
      return protocol === 'http' ? this.#requests.plain(client, target) : this.#requests.terminated(client, target);
    }
    const upstream = dialled ?? (await this.#dial(client, target, admission));
    if ('status' in upstream) return hangUp(client, { protocol }, upstream);
    splice(client, upstream);
    if (!isPlainSocket(client) || !isPlainSocket(upstream)) return;
    carryInBulk(client, upstream, this.#buffers);
    carryInBulk(upstream, client, this.#buffers);
  }

  #refuse(target: Target | undefined, refusal: Refusal): Answer {
    this.#context.record({ type: 'egress', action: 'connect', ...target }, refusal);
    return { status: 403, text: explainRefusal(target?.host ?? 'the request', refusal) };
  }
}

/** Not TLS to a company's proxy, nor a stream by way of the monitor. */
function isPlainSocket(stream: Duplex): stream is Socket {
  return stream.constructor === Socket;
}

/** Says why, as far as the client's protocol lets it. */
function hangUp(client: Duplex, opening: Opening | undefined, answer: Answer | undefined): void {
  if (answer && opening?.protocol === 'http') return answerAndClose(client, answer);
  const lastWords = opening?.protocol === 'tls' ? TLS_ACCESS_DENIED : `${answer?.text}\r\n`;
  client.end(answer ? lastWords : '', () => client.destroy());
}

/** Reads until the protocol shows, then puts the bytes back. */
async function awaitOpening(client: Duplex, upstream: Duplex | undefined, timeoutMs: number | undefined) {
  const first = await readFirst(client, readOpening, timeoutMs, upstream);
  if (first) client.unshift(first.bytes);
  return first?.value;
}
