import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, type ServerResponse, request as send } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { json } from 'node:stream/consumers';
import { TLSSocket } from 'node:tls';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import httpProxy from 'http-proxy';
import { formatAuthority } from '../../policy/hosts.ts';
import type { ProxyContext } from '../context.ts';
import { endToEnd } from '../http.ts';
import { type Endpoint, EndpointAgent } from './endpoints.ts';
import { redactStream, redactText, spellingsOf } from './redaction.ts';

/** One request that the proxy makes in the sandbox's name, with a secret added. */
export interface KeyedCall {
  endpoint: Endpoint;
  baseUrl: string;
  /** Below the base URL, with any query. */
  url: string;
  /** The secret's header, and any others to set. */
  headers: Record<string, string>;
  /** What must not come back. */
  secrets: string[];
  /** In place of the request's own stream, when some of that has been read. */
  body?: Readable | undefined;
  mendHeader?(name: string, value: string): string;
  watch?: Watcher;
  /** Called when there is no answer to pass on. */
  fail(error: unknown): void;
}

/** Follows a call. After `sending` comes one of the other two, unless the proxy dies first. */
export interface Watcher {
  /** The endpoint has been reached, and no byte of the request has left yet. */
  sending(): void;
  /** Sees the answer's body as the client gets it. */
  answered(reply: IncomingMessage, body: Readable): void;
  /** One side or the other has broken off, or the answer cannot be read. */
  unanswered(): void;
}

// The client's own credentials, and headers by which some servers let it change the method or the path.
const DROPPED =
  /^(authorization|cookie|(x-|x-goog-)?api-key|x-goog-user-project|openai-(organization|project)|forwarded|x-forwarded-.*|x-(http-)?method(-override)?|x-(original|rewrite)-.*)$/;
// A shorter one, such as a local server's `ollama`, may well occur in a good answer.
const DISTINCTIVE_LENGTH = 16;

/** Makes keyed calls. It follows no redirect, so a secret goes to its own endpoint and nowhere else. */
export class KeyedRelay {
  readonly #context: ProxyContext;
  readonly #library = httpProxy.createProxyServer({ selfHandleResponse: true, toProxy: true });
  readonly #agents = new Map<string, EndpointAgent>();
  readonly #calls = new WeakMap<IncomingMessage, KeyedCall>();
  readonly #answered = new WeakSet<ServerResponse>();

  constructor(context: ProxyContext) {
    this.#context = context;
    // The library does not end one side when the other breaks off.
    this.#library.on('proxyReq', (outgoing, request, response) => {
      if (response.destroyed) return void outgoing.destroy();
      const { watch } = this.#calls.get(request) as KeyedCall;
      if (watch) whenReached(outgoing, watch.sending);
      response.once('close', () => response.writableFinished || outgoing.destroy());
      outgoing.once('close', () => {
        if (!this.#answered.has(response)) watch?.unanswered();
        if (!response.headersSent) response.destroy();
      });
    });
    this.#library.on('proxyRes', (reply, request, response) => {
      const call = this.#calls.get(request) as KeyedCall;
      const body = passBack(call, reply, response);
      if (!body) return;
      this.#answered.add(response);
      call.watch?.answered(reply, body);
    });
  }

  send(request: IncomingMessage, response: ServerResponse, call: KeyedCall): void {
    this.#calls.set(request, call);
    const own = Object.entries(endToEnd(request.headers)).filter(([name]) => !DROPPED.test(name));
    request.headers = {
      ...Object.fromEntries(own),
      'accept-encoding': 'gzip',
      host: new URL(call.baseUrl).host,
      ...call.headers,
    };
    if ('content-length' in call.headers) delete request.headers['transfer-encoding'];
    request.url = call.url;
    const options = {
      target: call.baseUrl,
      agent: this.#agentFor(call.endpoint),
      ...(call.body && { buffer: call.body }),
    };
    this.#library.web(request, response, options, (error) =>
      response.headersSent ? response.destroy() : call.fail(error),
    );
  }

  /** A call of the proxy's own, whose answer no client sees. */
  async postJson(endpoint: Endpoint, path: string, headers: Record<string, string>, body: string): Promise<unknown> {
    const outgoing = send({
      ...endpoint.target,
      protocol: endpoint.secure ? 'https:' : 'http:',
      method: 'POST',
      path,
      headers: { ...headers, 'content-type': 'application/json' },
      agent: this.#agentFor(endpoint),
      signal: AbortSignal.timeout(this.#context.limits.handshakeMs),
    });
    const [reply] = await once(outgoing.on('error', () => {}).end(body), 'response');
    return json(reply);
  }

  #agentFor(endpoint: Endpoint): EndpointAgent {
    const key = `${endpoint.secure} ${endpoint.grant.reach} ${formatAuthority(endpoint.target)}`;
    const agent = this.#agents.get(key) ?? new EndpointAgent(this.#context, endpoint);
    this.#agents.set(key, agent);
    return agent;
  }
}

/** A server whose certificate is refused gets nothing of the request. */
function whenReached({ socket }: ClientRequest, then: () => void): void {
  if (socket instanceof TLSSocket && !socket.authorized) socket.once('secureConnect', then);
  else then();
}

/** Gives the body as the client gets it, if there is one to pass on. */
function passBack(call: KeyedCall, reply: IncomingMessage, response: ServerResponse): Readable | undefined {
  const {
    'transfer-encoding': _framing,
    'content-encoding': encoding,
    'set-cookie': _session,
    ...headers
  } = endToEnd(reply.headers);
  const decoders = decodersFor(encoding);
  const status = reply.statusCode ?? 0;
  if (!decoders || status < 200) {
    call.fail(new Error('the answer cannot be read'));
    return void reply.destroy();
  }
  if (decoders.length > 0) delete headers['content-length'];

  const secrets = spellingsOf(call.secrets.filter((secret) => status >= 300 || secret.length >= DISTINCTIVE_LENGTH));
  for (const [name, value] of Object.entries(headers))
    response.setHeader(name, redactText(call.mendHeader?.(name, String(value)) ?? String(value), secrets));
  response.writeHead(status).flushHeaders();
  const body = redactStream(secrets);
  pipeline([reply, ...decoders, body, response], () => {});
  return body;
}

/** A secret cannot be found in a body that is still compressed. */
function decodersFor(encoding = 'identity'): Transform[] | undefined {
  if (encoding === 'identity') return [];
  // These take an empty body, which is what a HEAD or a 304 has.
  if (encoding === 'br') return [createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })];
  return ['gzip', 'deflate'].includes(encoding) ? [createUnzip({ finishFlush: constants.Z_SYNC_FLUSH })] : undefined;
}
