import { lookup } from 'node:dns/promises';
import { Socket } from 'node:net';
import { connect, createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { isAddress } from '../policy/hosts.ts';
import type { Network, ProxyContext } from './context.ts';

// One more than a full read, so that a write which the kernel takes at once does not pause the client.
const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true, keepAlive: true, writableHighWaterMark: 64 * 1024 + 1 };

/** The system's resolver does not tell how long an answer lasts. This covers a burst of connections, and no more. */
const ANSWER_KEPT_MS = 1_000;

/** Callers that want one name at about one moment share a lookup, which costs more than all the rest of a tunnel. */
export function sharingLookups(resolve: Network['resolve']): Network['resolve'] {
  const lookups = new Map<string, Promise<string[]>>();
  return (name) => {
    const shared = lookups.get(name);
    if (shared) return shared;
    const lookup = resolve(name);
    const forget = () => lookups.delete(name);
    lookups.set(name, lookup);
    lookup.then(() => setTimeout(forget, ANSWER_KEPT_MS).unref(), forget);
    return lookup;
  };
}

export async function resolveName(name: string): Promise<string[]> {
  const answers = await lookup(name, { all: true });
  return answers.sort((a, b) => a.family - b.family).map(({ address }) => address);
}

export function dial(host: string, port: number, timeoutMs: number): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const socket = new Socket(SOCKET_OPTIONS);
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
