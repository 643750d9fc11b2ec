import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { INSIDE } from '../policy/inside.ts';
import { redirectedPort, redirectionOf } from '../protocol/redirection.ts';
import { splice } from '../system/splice.ts';
import { type DialProxy, openRoute, overSocket, relayingTo } from './proxy-link.ts';

/** Stands in for the proxy where the sandbox has no network but its loopback. */
export async function relayProxy(): Promise<void> {
  await Promise.all([relayConnections(), relayLookups(overSocket, redirectionOf(INSIDE.dnsPort), INSIDE.proxyPort)]);
}

function relayConnections(): Promise<unknown> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const port = redirectedPort(client.localAddress ?? '');
    if (port === undefined) splice(client, overSocket());
    else relayingTo(() => openRoute(overSocket, { name: 'direct', port }))(client);
  });
  return once(server.listen({ host: '0.0.0.0', port: INSIDE.proxyPort, backlog: 4096 }), 'listening');
}

/** Has the proxy answer the DNS queries that come to an address of the loopback. */
export function relayLookups(dial: DialProxy, host: string, hostPort: number): Promise<unknown> {
  const socket = createSocket('udp4', (query, { port, address }) => {
    // A client asks again if it gets no answer.
    lookUp(dial, query)
      .then((answer) => answer.length > 0 && socket.send(answer, port, address))
      .catch(() => {});
  });
  return once(socket.on('error', () => {}).bind(hostPort, host), 'listening');
}

async function lookUp(dial: DialProxy, query: Buffer): Promise<Buffer> {
  const tunnel = await openRoute(dial, { name: 'lookup' });
  return Buffer.concat(await tunnel.end(query).toArray());
}
