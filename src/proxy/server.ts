import { createServer, type Server as HttpServer, IncomingMessage } from 'node:http';
import type { Http2Server } from 'node:http2';
import { Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { parseAuthority, type Target } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { readPlainConnect } from '../policy/opening.ts';
import { formatKnownHosts } from '../policy/ssh/known-hosts.ts';
import { explainRefusal, refuse } from '../policy/verdict.ts';
import { type GuestRoute, parseRoute } from '../protocol/guest-routes.ts';
import { REDIRECTED_ADDRESS } from '../protocol/redirection.ts';
import type { ProxyContext } from './context.ts';
import { readFirst } from './first-bytes.ts';
import { Gate } from './gate.ts';
import { type Origin, readHead } from './head.ts';
import { serveHook } from './hook.ts';
import { type Answer, answer, answerAndClose, ESTABLISHED, HTTP2, type Incoming, type Outgoing } from './http.ts';
import { HostTools } from './mcp/host-tools.ts';
import { McpService } from './mcp/service.ts';
import { answerQuery, serveLookup } from './resolver.ts';
import { serveSshAgent } from './ssh-agent.ts';
import { Termination } from './termination.ts';
import { Tunnels } from './tunnel.ts';

const SELF: Origin = { host: INSIDE.proxyHost, port: INSIDE.proxyPort, secure: false };
const MOST_STREAMS = 256;
/** A connection's event, when a request's headers have all come. */
const HEAD_READ = Symbol('head read');
const TOO_SLOW: Answer = { status: 408, text: 'No request came.' };

export const CLIENT_OPTIONS = { allowHalfOpen: true, noDelay: true };

/**
 * One port serves tunnels, plain HTTP, the keyed routes and the guest; the form of a request tells them apart. The
 * event `direct` hands it a connection that was made to a host's name, with the port that it was made to.
 * Names lead to `address`.
 */
export function createProxy(context: ProxyContext, address = REDIRECTED_ADDRESS): Server {
  const { limits } = context;
  const gate = new Gate(context);
  const hostTools = new HostTools(context);
  const mcp = new McpService(context, hostTools);
  const origins = new WeakMap<Duplex, Origin>();
  const server = createServer({
    IncomingMessage: Http1Request,
    maxHeaderSize: limits.headerBytes,
    headersTimeout: limits.handshakeMs,
    connectionsCheckingInterval: limits.handshakeMs / 6,
    // An upload may take as long as it takes.
    requestTimeout: 0,
    keepAliveTimeout: 120_000,
  });
  const count = limitConnections(limits.connections);

  const refuseNameless = (): Answer => {
    const refusal = refuse('bad-host', 'it names no valid host and port');
    context.record({ type: 'egress', action: 'http' }, refusal);
    return { status: 403, text: explainRefusal('the request', refusal) };
  };
  const serve = (incoming: Incoming, response: Outgoing, origin: Origin) => {
    const request = readHead(incoming, origin);
    if (request) gate.serve(request, incoming, response).catch((error) => response.destroy(error));
    else answer(incoming, response, refuseNameless());
  };
  const serveHttp1 = (client: Duplex, origin: Origin) => {
    origins.set(client, origin);
    reenter(server, client);
  };
  const termination = new Termination(context, (client, target) => {
    const origin = { ...target, secure: true };
    client.on('error', () => client.destroy());
    if (client.alpnProtocol !== 'h2') return serveHttp1(client, origin);
    void createHttp2Server(context).then((http2) =>
      http2.on('request', (incoming, response) => serve(incoming, response, origin)).emit('connection', client),
    );
  });
  const tunnels = new Tunnels(context, {
    plain: (client, target) => serveHttp1(client, { ...target, secure: false }),
    terminated: (client, target) => termination.accept(client, target),
  });

  const serveRoute = async (client: Duplex, route: GuestRoute): Promise<void> => {
    switch (route.name) {
      case 'host-ports':
        return context.ports.subscribe(client);
      case 'forwarded-ports':
        return context.portRelay.acceptGuest(client, route.guest);
      case 'lookup':
        return serveLookup(client, (query) => answerQuery(query, address, context.policy().egress));
      case 'direct':
        return tunnels.acceptDirect(client, route.port);
      case 'ssh-agent':
        return serveSshAgent(context, client);
      case 'known-hosts':
        return void client.end(formatKnownHosts(context.policy().hostKeys), () => client.destroy());
      case 'hook':
        return serveHook(context, hostTools, client, route.run);
      case 'mcp':
        return mcp.serve(client, route.run);
    }
  };

  server.on('request', (incoming, response) => serve(incoming, response, origins.get(incoming.socket) ?? SELF));

  server.on('upgrade', (incoming, client: Duplex, head: Buffer) => {
    const request = readHead(incoming, origins.get(takeOver(client, head)) ?? SELF);
    if (!request) return answerAndClose(client, refuseNameless());
    gate
      .serveWebSocket({ ...request, hasBody: false, isWebSocket: true }, incoming, client)
      .catch(() => client.destroy());
  });

  server.on('connect', (request, client: Duplex, head: Buffer) => {
    if (origins.has(takeOver(client, head))) return void client.destroy();
    const place = parseAuthority(request.url ?? '');
    if (place?.host !== INSIDE.proxyHost)
      return void tunnels.open(client, targetOf(place)).catch(() => client.destroy());
    const route = parseRoute(request.headers);
    if (!route && request.headers.route !== undefined)
      return answerAndClose(client, { status: 404, text: 'The proxy has no such route.' });
    client.write(ESTABLISHED);
    if (route) serveRoute(client, route).catch(() => client.destroy());
    // Some clients ignore NO_PROXY and ask the proxy for the proxy.
    else reenter(server, client);
  });

  // Most connections are plain tunnels, and the HTTP server's set-up would be a good part of what one costs.
  const accept = async (client: Duplex) => {
    const deadline = performance.now() + limits.handshakeMs;
    const first = await readFirst(client, (bytes) => ({ authority: readPlainConnect(bytes) }), limits.handshakeMs);
    if (!first) return client.readableEnded ? void client.destroy() : answerAndClose(client, TOO_SLOW);
    const { authority } = first.value;
    const place = authority === undefined ? undefined : parseAuthority(authority);
    if (place && place.host !== INSIDE.proxyHost) return tunnels.open(client, targetOf(place));
    client.unshift(first.bytes);
    // The HTTP server's own deadline would start only now.
    const timer = setTimeout(answerAndClose, Math.max(deadline - performance.now(), 0), client, TOO_SLOW);
    const stop = () => clearTimeout(timer);
    reenter(server, client.once(HEAD_READ, stop).once('close', stop));
  };

  const listener = new Server(CLIENT_OPTIONS, (client) => {
    client.on('error', () => client.destroy());
    if (count(client)) accept(client).catch(() => client.destroy());
  });
  listener.on('direct', (client: Duplex, port: number) => {
    if (count(client)) tunnels.acceptDirect(client, port).catch(() => client.destroy());
  });
  // The HTTP server keeps its deadlines only once it has heard this.
  return listener.on('listening', () => server.emit('listening'));
}

function targetOf(place: { host: string; port?: number } | undefined): Target | undefined {
  return place?.port === undefined ? undefined : { host: place.host, port: place.port };
}

/** Only a WebSocket is an upgrade. An offer of h2c, whose frames could name any host, is served as an ordinary request. */
class Http1Request extends IncomingMessage {
  declare offered: boolean;

  constructor(socket: Socket) {
    super(socket);
    socket.emit(HEAD_READ);
  }

  get upgrade(): boolean {
    return this.offered && (this.method === 'CONNECT' || this.headers.upgrade?.toLowerCase() === 'websocket');
  }

  set upgrade(offered: boolean) {
    this.offered = offered;
  }
}

/** A server for one connection. */
async function createHttp2Server({ limits }: ProxyContext): Promise<Http2Server> {
  const http2 = await import('node:http2');
  const settings = {
    ...HTTP2.options.settings,
    maxConcurrentStreams: MOST_STREAMS,
    maxHeaderListSize: limits.headerBytes,
  };
  return http2
    .createServer({ ...HTTP2.options, settings })
    .on('session', (session) => session.destroyed || session.setLocalWindowSize(HTTP2.windowBytes));
}

function takeOver(client: Duplex, head: Buffer): Duplex {
  if (head.length > 0) client.unshift(head);
  return client.on('error', () => client.destroy());
}

/** Has the server read HTTP from a connection that it did not accept. */
function reenter(server: HttpServer, client: Duplex): void {
  server.emit('connection', client);
  client.resume();
}

/** Tells whether a connection may stay. Node's own limit drops one without a word. */
function limitConnections(most: number): (client: Duplex) => boolean {
  let open = 0;
  const release = () => open--;
  return (client) => {
    if (open >= most) {
      answerAndClose(client, { status: 503, text: `lea allows a sandbox ${most} open connections.` });
      return false;
    }
    open++;
    client.on('close', release);
    return true;
  };
}
