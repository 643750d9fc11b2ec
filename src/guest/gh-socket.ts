import { createServer } from 'node:net';
import { INSIDE } from '../policy/inside.ts';
import { splice } from '../system/splice.ts';
import { type DialProxy, openTunnel } from './proxy-link.ts';

/** gh speaks plain HTTP only to a Unix socket. This one leads to the proxy. */
export function serveGhSocket(dial: DialProxy): void {
  createServer({ allowHalfOpen: true }, (client) => {
    client.on('error', () => {});
    openTunnel(dial, `${INSIDE.proxyHost}:${INSIDE.ghPort}`).then(
      (tunnel) => splice(client, tunnel),
      () => client.destroy(),
    );
  })
    .on('error', () => {})
    .listen(INSIDE.ghSocket);
}
