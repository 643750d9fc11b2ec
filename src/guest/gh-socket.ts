import { createServer } from 'node:net';
import { INSIDE } from '../policy/inside.ts';
import { type DialProxy, openRoute, relayingTo } from './proxy-link.ts';

/** gh speaks plain HTTP only to a Unix socket. This one leads to the proxy. */
export function serveGhSocket(dial: DialProxy): void {
  const relay = relayingTo(() => openRoute(dial, { name: 'gh' }));
  createServer({ allowHalfOpen: true }, relay)
    .on('error', () => {})
    .listen(INSIDE.ghSocket);
}
