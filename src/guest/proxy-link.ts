import { connect, type Socket } from 'node:net';
import { INSIDE } from '../policy/inside.ts';
import { type GuestRoute, routeHeaders } from '../protocol/guest-routes.ts';
import { splice } from '../system/splice.ts';

export type DialProxy = () => Socket;

export const overNetwork: DialProxy = () =>
  connect({ host: INSIDE.proxyHost, port: INSIDE.proxyPort, allowHalfOpen: true, noDelay: true });

export const overSocket: DialProxy = () => connect({ path: `${INSIDE.sockets}/proxy.sock`, allowHalfOpen: true });

const PATIENCE_MS = 15_000;

/** Asks the proxy for a tunnel. Rejects with the proxy's own words if it says no. */
export function openTunnel(dial: DialProxy, authority: string, headers: NodeJS.Dict<string> = {}): Promise<Socket> {
  const lines = Object.entries(headers).flatMap(([name, value]) => (value ? `${name}: ${value}\r\n` : []));
  return new Promise((resolve, reject) => {
    const socket = dial();
    let received = Buffer.alloc(0);
    const fail = (error: Error) => {
      socket.destroy();
      reject(error);
    };
    const hangUp = () => fail(new Error('the proxy does not answer'));
    const take = (chunk: Buffer) => {
      received = Buffer.concat([received, chunk]);
      const end = received.indexOf('\r\n\r\n');
      if (end < 0) return;
      const [, status, text] = /^HTTP\/1\.1 (\d+) (.*)/.exec(received.toString('latin1', 0, end)) ?? [];
      if (status !== '200') return fail(new Error(text));
      socket.off('data', take).off('end', hangUp).setTimeout(0).pause();
      if (received.length > end + 4) socket.unshift(received.subarray(end + 4));
      resolve(socket);
    };
    socket.on('error', fail).once('end', hangUp).setTimeout(PATIENCE_MS, hangUp).on('data', take);
    socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${lines.join('')}\r\n`);
  });
}

export function openRoute(dial: DialProxy, route: GuestRoute): Promise<Socket> {
  return openTunnel(dial, `${INSIDE.proxyHost}:${INSIDE.proxyPort}`, routeHeaders(route));
}

/** A server's handler that gives each client a tunnel of its own. */
export function relayingTo(open: () => Promise<Socket>): (client: Socket) => void {
  return (client) => {
    client.on('error', () => {});
    open().then(
      (tunnel) => splice(client, tunnel),
      () => client.destroy(),
    );
  };
}
