import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { INSIDE } from '../policy/inside.ts';
import { redirectedPort, redirectionOf } from '../protocol/redirection.ts';
import { splice } from '../system/splice.ts';
import { openRoute, overSocket, relayingTo } from './proxy-link.ts';

/** Stands in for the proxy where the sandbox has no network but its loopback. */
export async function relayProxy(): Promise<void> {
  await Promise.all([relayConnections(), relayLookups()]);
}

function relayConnections(): Promise<unknown> {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const port = redirectedPort(client.localAddress ?? '');
    if (port === undefined) splice(client, overSocket());
    else relayingTo(() => openRoute(overSocket, { name: 'direct', port }))(client);
  });
  return once(server.listen({ host: '0.0.0.0', port: INSIDE.proxyPort, backlog: 4096 }), 'listening');
}

function relayLookups(): Promise<unknown> {
  const socket = createSocket('udp4', (query, { port, address }) => {
    // A client asks again if it gets no answer.
    lookUp(query)
      .then((answer) => answer.length > 0 && socket.send(answer, port, address))
      .catch(() => {});
  });
  return once(socket.on('error', () => {}).bind(INSIDE.proxyPort, redirectionOf(INSIDE.dnsPort)), 'listening');
}

async function lookUp(query: Buffer): Promise<Buffer> {
  const tunnel = await openRoute(overSocket, { name: 'lookup' });
  return Buffer.concat(await tunnel.end(query).toArray());
}
