import { once } from 'node:events';
import { Agent, type ClientRequest, type ClientRequestArgs, type IncomingMessage, request } from 'node:http';
import type { ClientHttp2Session } from 'node:http2';
import { type Duplex, Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { codeOf, messageOf } from '../errors.ts';
import { decideEndpoint } from '../policy/egress.ts';
import { formatAuthority } from '../policy/hosts.ts';
import { isRead } from '../policy/request-rules.ts';
import { type Call, type Endpoint, type Headers, withoutBodyHeaders } from '../policy/requests/request.ts';
import type { ProxyContext } from './context.ts';
import { endToEnd, HTTP2 } from './http.ts';
import { reach, upstreamFor } from './reach.ts';
import { Recent } from './recent.ts';
import { upstreamLogin } from './upstream.ts';

export interface Reply {
  status: number;
  headers: Headers;
  body: Readable;
  /** It ended with its headers. gRPC tells that from an empty body. */
  isBare?: boolean;
  /** Filled in by the time that the body ends. */
  trailers?: Headers;
}

export interface Sending {
  /** The client's body, for a call that has none of its own. */
  stream?: Readable | undefined;
  /** Speak HTTP/2 if the server does. */
  http2?: boolean;
  signal: AbortSignal;
  /** Called once the endpoint's address has passed, before any byte leaves. */
  onConnected?(): void;
}

const MOST_ENDPOINTS = 256;

/** The proxy as an HTTP client. It keeps connections open between calls, and follows no redirect. */
export class Endpoints {
  readonly #context: ProxyContext;
  readonly #agents = new Recent<Agent>(MOST_ENDPOINTS);
  /** Undefined for a server that has no HTTP/2. */
  readonly #sessions = new Recent<Promise<ClientHttp2Session | undefined>>(MOST_ENDPOINTS);

  constructor(context: ProxyContext) {
    this.#context = context;
  }

  async send(call: Call, sending: Sending): Promise<Reply> {
    const session = sending.http2 && call.endpoint.secure ? await this.#sessionFor(call.endpoint) : undefined;
    sending.signal.throwIfAborted();
    if (!session) return this.#sendHttp1(call, sending);
    sending.onConnected?.();
    return sendOver(session, call, sending).catch((error) => {
      // A server that is closing a connection turns down what was on its way, without having acted on it.
      if (sending.stream || !/REFUSED_STREAM|GOAWAY_SESSION/.test(`${codeOf(error)} ${messageOf(error)}`)) throw error;
      return this.#sendHttp1(call, sending);
    });
  }

  /** A call of the proxy's own, whose answer no client sees. Undefined if there is none. */
  async ask(call: Call): Promise<{ status: number; value: unknown } | undefined> {
    const signal = AbortSignal.timeout(this.#context.limits.handshakeMs);
    const reply = await this.send({ ...call, headers: { 'user-agent': 'lea', ...call.headers } }, { signal }).catch(
      () => {},
    );
    return reply ? { status: reply.status, value: await json(reply.body).catch(() => undefined) } : undefined;
  }

  /** Starts a request in HTTP/1.1. */
  open(call: Call, extra: Headers = {}): ClientRequest {
    const { target, secure } = call.endpoint;
    const headers = { ...headersOf(call), ...extra };
    // A company's proxy takes plain HTTP without a tunnel.
    const via = secure ? undefined : upstreamFor(this.#context, call.endpoint);
    return request({
      ...target,
      protocol: secure ? 'https:' : 'http:',
      method: call.method,
      path: via ? `http://${headers.host}${call.url}` : call.url,
      headers: { ...headers, ...(via && upstreamLogin(via)) },
      agent: this.agentFor(call.endpoint),
    });
  }

  agentFor(endpoint: Endpoint): Agent {
    return this.#agents.obtain(
      this.#keyOf(endpoint),
      () => new EndpointAgent(endpoint, this.#context.limits.idleMs, () => this.#connect(endpoint)),
    );
  }

  async #sendHttp1(call: Call, sending: Sending): Promise<Reply> {
    const { signal, stream } = sending;
    const isChunked = stream && call.headers['content-length'] === undefined;
    const outgoing = this.open(call, isChunked ? { 'transfer-encoding': 'chunked' } : {});
    outgoing.once('socket', () => sending.onConnected?.());
    signal.addEventListener('abort', () => outgoing.destroy());
    const replied = new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.once('response', resolve).on('error', reject);
      outgoing.once('close', () => reject(new Error('no answer')));
    });
    if (stream) stream.pipe(outgoing);
    else outgoing.end(call.body);
    try {
      const reply = await replied;
      return { status: reply.statusCode ?? 0, headers: endToEnd(reply.headers), body: reply };
    } catch (error) {
      // A server may close an idle connection just as it is used again.
      const isStale = outgoing.reusedSocket && isRead(call.method) && !stream && !signal.aborted;
      if (isStale) return this.#sendHttp1(call, sending);
      throw error;
    }
  }

  async #sessionFor(endpoint: Endpoint): Promise<ClientHttp2Session | undefined> {
    const key = this.#keyOf(endpoint);
    const opening = this.#sessions.obtain(key, () => this.#openSession(endpoint));
    const session = await opening.catch((error) => {
      this.#sessions.forget(key);
      throw error;
    });
    if (!session?.closed && !session?.destroyed) return session;
    // Another call may have replaced it already.
    if (this.#sessions.obtain(key, () => opening) === opening) this.#sessions.forget(key);
    return this.#sessions.obtain(key, () => this.#openSession(endpoint));
  }

  async #openSession(endpoint: Endpoint): Promise<ClientHttp2Session | undefined> {
    const { connect } = await import('node:http2');
    const socket = (await this.#connect(endpoint, ['h2', 'http/1.1'])) as TLSSocket;
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(this.#context.limits.handshakeMs) }).catch(
      (error) => {
        socket.on('error', () => {}).destroy();
        throw error;
      },
    );
    if (socket.alpnProtocol !== 'h2') return void socket.destroy();
    const session = connect(`https://${formatAuthority(endpoint.target)}`, {
      ...HTTP2.options,
      createConnection: () => socket,
    });
    session
      .on('error', () => {})
      .once('connect', () => session.destroyed || session.setLocalWindowSize(HTTP2.windowBytes));
    session.setTimeout(this.#context.limits.idleMs, () => session.close());
    return session;
  }

  /** Each new connection goes through the address rules. */
  async #connect(endpoint: Endpoint, protocols?: string[]): Promise<Duplex> {
    const { target, secure } = endpoint;
    const context = this.#context;
    const socket = await reach(context, target, endpoint, !secure);
    // An idle connection that the server ends must leave the pool.
    socket.allowHalfOpen = false;
    const connection = secure ? context.secure(socket, target.host, protocols) : socket;
    // Requests are reviewed one by one. This ends what lies idle when its host is denied or stopped.
    context.connections.keepWhile(connection, () => decideEndpoint(target, true, context.policy().egress).allowed);
    return connection;
  }

  #keyOf(endpoint: Endpoint): string {
    const { secure, reach, target } = endpoint;
    return `${secure} ${reach} ${formatAuthority(target)} ${upstreamFor(this.#context, endpoint)}`;
  }
}

/** A call's headers as they are sent, with the host that was checked and the length of the body that was judged. */
export function headersOf({ endpoint, method, headers, body }: Call): Headers {
  const host = formatAuthority(endpoint.target).replace(endpoint.secure ? /:443$/ : /:80$/, '');
  if (!body) return { ...headers, host };
  const kept = withoutBodyHeaders(headers);
  return { ...kept, host, ...(!isRead(method) && { 'content-length': String(body.length) }) };
}

function sendOver(session: ClientHttp2Session, call: Call, { stream, signal }: Sending): Promise<Reply> {
  const { host, ...headers } = headersOf(call);
  const body = stream ?? (call.body?.length ? Readable.from([call.body]) : undefined);
  const head = { ...headers, ':method': call.method, ':path': call.url, ':authority': host, te: 'trailers' };
  const outgoing = session.request(head, { endStream: !body, signal });
  body?.pipe(outgoing);
  return new Promise((resolve, reject) => {
    const trailers: Headers = {};
    outgoing.on('error', reject).once('close', () => reject(new Error('no answer')));
    outgoing.once('trailers', (sent) => Object.assign(trailers, endToEnd(sent)));
    outgoing.once('response', ({ ':status': status = 0, ...rest }, flags) => {
      resolve({ status, headers: endToEnd(rest), body: outgoing, isBare: (flags & HTTP2.endStream) > 0, trailers });
    });
  });
}

class EndpointAgent extends Agent {
  /** Node refuses an agent whose protocol differs from the request's. */
  readonly protocol: string;
  readonly defaultPort: number;
  readonly #connect: () => Promise<Duplex>;

  constructor({ reach, secure }: Endpoint, idleMs: number, connect: () => Promise<Duplex>) {
    // A stream to the host is not a real socket, and costs next to nothing to open.
    super({ keepAlive: reach !== 'host', timeout: idleMs });
    this.protocol = secure ? 'https:' : 'http:';
    this.defaultPort = secure ? 443 : 80;
    this.#connect = connect;
  }

  override createConnection(
    _options: ClientRequestArgs,
    done: (error: Error | null, socket?: Duplex) => void,
  ): undefined {
    this.#connect().then((socket) => done(null, socket), done);
  }
}
