import { once } from 'node:events';
import { request } from 'node:http';
import { unescape as percentDecode } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { isLoopback } from '../policy/egress.ts';
import { formatAuthority, isAddress, type Target, targetOfUrl } from '../policy/hosts.ts';
import type { ProxyContext } from './context.ts';

/** Something went wrong at the company's proxy, not at the target. */
export class UpstreamFailure extends Error {}

/** Connects to the company's proxy. The user named it, so it may be on a private network or on the host. */
export async function dialUpstream({ network, secure, limits }: ProxyContext, url: URL): Promise<Duplex> {
  try {
    const { host, port } = targetOfUrl(url) as Target;
    const dial = async () => {
      const [address = host] = isAddress(host) ? [] : await network.resolve(host);
      return network.dial(address, port, limits.handshakeMs);
    };
    const socket = await (isLoopback(host) ? network.dialHost(port) : dial());
    return url.protocol === 'https:' ? secure(socket, host).on('error', () => {}) : socket;
  } catch {
    throw new UpstreamFailure('egress.upstreamProxy does not answer');
  }
}

export function upstreamLogin({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString('base64');
  return username ? { 'proxy-authorization': `Basic ${login}` } : {};
}

/** Asks the company's proxy for a tunnel, by name, since that is what its own rules are written in. */
export async function tunnelUpstream(context: ProxyContext, url: URL, target: Target): Promise<Duplex> {
  const socket = await dialUpstream(context, url);
  const path = formatAuthority(target);
  const asking = request({
    method: 'CONNECT',
    path,
    headers: { host: path, ...upstreamLogin(url) },
    createConnection: () => socket,
  });
  const [reply, , head] = await once(asking.end(), 'connect', {
    signal: AbortSignal.timeout(context.limits.handshakeMs),
  }).catch(() => []);
  if (reply?.statusCode !== 200) {
    asking.on('error', () => {});
    socket.destroy();
    throw new UpstreamFailure(`egress.upstreamProxy ${reply ? `answered ${reply.statusCode}` : 'does not answer'}`);
  }
  if (head.length > 0) socket.unshift(head);
  return socket;
}
