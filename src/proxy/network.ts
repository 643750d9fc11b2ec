import { lookup } from 'node:dns/promises';
import { connect, createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { isAddress } from '../policy/hosts.ts';
import { BulkSocket, ReadBuffers } from './bulk-socket.ts';
import type { Network, ProxyContext } from './context.ts';

// One more than a full read, so that a write which the kernel takes at once does not pause the client.
const SOCKET_OPTIONS = { allowHalfOpen: true, writableHighWaterMark: 64 * 1024 + 1 };

/** Callers that want one name at one moment share a lookup, since a slow one cannot be cancelled. */
export function sharingLookups(resolve: Network['resolve']): Network['resolve'] {
  const pending = new Map<string, Promise<string[]>>();
  return (name) => {
    const lookup = pending.get(name) ?? resolve(name).finally(() => pending.delete(name));
    pending.set(name, lookup);
    return lookup;
  };
}

export async function resolveName(name: string): Promise<string[]> {
  const answers = await lookup(name, { all: true });
  return answers.sort((a, b) => a.family - b.family).map(({ address }) => address);
}

export function createDialer(): Network['dial'] {
  const buffers = new ReadBuffers();
  return (host, port, timeoutMs) =>
    new Promise((resolve, reject) => {
      const socket = new BulkSocket(buffers, SOCKET_OPTIONS).setNoDelay().setKeepAlive(true);
      const giveUp = () => socket.destroy(Object.assign(new Error('no answer'), { code: 'ETIMEDOUT' }));
      const deadline = setTimeout(giveUp, timeoutMs);
      // This listener stays: a reset can come before the caller has one, and `close` follows it anyway.
      socket.on('error', (error) => {
        clearTimeout(deadline);
        reject(error);
      });
      socket.connect({ host, port }, () => {
        clearTimeout(deadline);
        resolve(socket);
      });
    });
}

/** Trusts Node's authorities and those given. They are read at the first connection, since that takes a while. */
export function createSecurer(authorities: () => string[]): ProxyContext['secure'] {
  let secureContext: SecureContext | undefined;
  return (socket, host, ALPNProtocols) => {
    secureContext ??= createSecureContext({ ca: [...rootCertificates, ...authorities()] });
    return connect({ socket, secureContext, ALPNProtocols, ...(isAddress(host) ? { host } : { servername: host }) });
  };
}
