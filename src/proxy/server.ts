import { createServer, IncomingMessage, type Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { parseAuthority, type Target } from '../policy/hosts.ts';
import { INSIDE } from '../policy/inside.ts';
import { formatKnownHosts } from '../policy/ssh/known-hosts.ts';
import { type GuestRoute, parseRoute } from '../protocol/guest-routes.ts';
import { REDIRECTED_ADDRESS } from '../protocol/redirection.ts';
import type { Admitted } from './admit.ts';
import type { ProxyContext } from './context.ts';
import { forward } from './forwarder/forwarder.ts';
import { KeyedRelay } from './forwarder/relay.ts';
import { GitHubGateway } from './github/gateway.ts';
import { serveHook } from './hook.ts';
import { answerAndClose, ESTABLISHED } from './http.ts';
import { McpService } from './mcp/service.ts';
import { type PlainRequest, parseAbsoluteForm, relayPlain, relayWebSocket } from './plain.ts';
import { answerQuery, serveLookup } from './resolver.ts';
import { serveSshAgent } from './ssh-agent.ts';
import { openTunnel } from './tunnel.ts';

/** A tunnel that carries plain HTTP. Its first request uses the connection that was made for the tunnel. */
interface HttpTunnel {
  target: Target;
  unused: Admitted | undefined;
}

/** One port serves tunnels, plain HTTP and the forwarder; the form of the request tells them apart. */
export function createProxy(context: ProxyContext): Server {
  const { limits } = context;
  const relay = new KeyedRelay(context);
  const github = new GitHubGateway(context, relay);
  const mcp = new McpService(context);
  const fromGh = new WeakSet<Duplex>();
  const tunnels = new WeakMap<Duplex, HttpTunnel>();
  const server = createServer({
    IncomingMessage: Request,
    maxHeaderSize: limits.headerBytes,
    headersTimeout: limits.handshakeMs,
    connectionsCheckingInterval: limits.handshakeMs / 6,
    // An upload may take as long as it takes.
    requestTimeout: 0,
    keepAliveTimeout: 120_000,
    noDelay: true,
  });
  limitConnections(server, limits.connections);

  const serveHttp = (client: Duplex, admitted: Admitted) => {
    tunnels.set(client, { target: admitted.admission.target, unused: admitted });
    client.once('close', () => admitted.socket.destroy());
    reenter(server, client);
  };

  const serveRoute = async (client: Duplex, route: GuestRoute): Promise<void> => {
    switch (route.name) {
      case 'host-ports':
        return context.ports.subscribe(client);
      case 'forwarded-ports':
        return context.portRelay.acceptGuest(client, route.guest);
      case 'lookup':
        return serveLookup(client, (query) => answerQuery(query, REDIRECTED_ADDRESS, context.policy().egress));
      case 'direct':
        return void server.emit('direct', client, route.port);
      case 'ssh-agent':
        return serveSshAgent(context, client);
      case 'known-hosts':
        return void client.end(formatKnownHosts(context.policy().hostKeys), () => client.destroy());
      case 'gh':
        fromGh.add(client);
        return reenter(server, client);
      case 'hook':
        return serveHook(context, client, route.run);
      case 'mcp':
        return mcp.serve(client, route.run);
    }
  };

  server.on('request', (request, response) => {
    if (fromGh.has(request.socket)) return github.takeGh(request, response);
    const plain = destinationOf(request, tunnels.get(request.socket));
    if (github.takeGit(request, response, plain)) return;
    if (isSelf(plain.target)) forward(context, relay, request, response, plain.path).catch(() => response.destroy());
    else relayPlain(context, request, response, plain).catch(() => response.destroy());
  });

  server.on('upgrade', (request, client: Duplex, head: Buffer) => {
    const plain = destinationOf(request, tunnels.get(takeOver(client, head)));
    // Turned down at once, so that the client falls back to HTTP, where the forwarder can see what is asked.
    if (isSelf(plain.target))
      answerAndClose(client, { status: 426, text: 'lea forwards keys over HTTP, not WebSockets.' });
    else relayWebSocket(context, request, client, plain).catch(() => client.destroy());
  });

  server.on('connect', (request, client: Duplex, head: Buffer) => {
    if (tunnels.has(takeOver(client, head))) return void client.destroy();
    const { host, port } = parseAuthority(request.url ?? '') ?? {};
    const target = host !== undefined && port !== undefined ? { host, port } : undefined;
    if (host !== INSIDE.proxyHost)
      return void openTunnel(context, client, target, serveHttp).catch(() => client.destroy());
    const route = parseRoute(request.headers);
    if (!route && request.headers.route !== undefined)
      return answerAndClose(client, { status: 404, text: 'The proxy has no such route.' });
    client.write(ESTABLISHED);
    if (route) serveRoute(client, route).catch(() => client.destroy());
    // Some clients ignore NO_PROXY and ask the proxy for the proxy.
    else reenter(server, client);
  });

  return server;
}

/** Only a WebSocket is an upgrade. An offer of h2c, whose frames could name any host, is served as an ordinary request. */
class Request extends IncomingMessage {
  declare offered: boolean;

  get upgrade(): boolean {
    return this.offered && (this.method === 'CONNECT' || this.headers.upgrade?.toLowerCase() === 'websocket');
  }

  set upgrade(offered: boolean) {
    this.offered = offered;
  }
}

function destinationOf({ url = '' }: IncomingMessage, tunnel: HttpTunnel | undefined): PlainRequest {
  if (!url.startsWith('/')) return parseAbsoluteForm(url);
  if (!tunnel) return { target: { host: INSIDE.proxyHost, port: INSIDE.proxyPort }, path: url };
  const admitted = tunnel.unused;
  tunnel.unused = undefined;
  return { target: tunnel.target, path: url, admitted };
}

function isSelf(target: Target | undefined): boolean {
  return target?.host === INSIDE.proxyHost;
}

function takeOver(client: Duplex, head: Buffer): Duplex {
  if (head.length > 0) client.unshift(head);
  return client.on('error', () => client.destroy());
}

/** Has the server read HTTP from a connection that began as a tunnel. */
function reenter(server: Server, client: Duplex): void {
  server.emit('connection', client);
  client.resume();
}

/** Node's own limit drops a connection without a word. */
function limitConnections(server: Server, most: number): void {
  const open = new Set<Duplex>();
  server.on('connection', (client) => {
    if (open.has(client)) return;
    if (open.size >= most)
      return answerAndClose(client, { status: 503, text: `lea allows a sandbox ${most} open connections.` });
    open.add(client);
    client.once('close', () => open.delete(client));
  });
}
