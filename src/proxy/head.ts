import { parseAuthority, type Target } from '../policy/hosts.ts';
import type { Request } from '../policy/requests/request.ts';
import { endToEnd, type Incoming } from './http.ts';

/** Where the requests on a connection are headed. Without a host, each one's `Host` says. */
export type Origin = Partial<Target> & { secure: boolean };

/** Undefined if it names no host. `http://host/path` is split by hand, since a URL parser would forgive a bad host. */
export function readHead(incoming: Incoming, origin: Origin): Request | undefined {
  const { method = '', url: written = '', headers: all } = incoming;
  const hostHeader = all[':authority']?.toString() ?? all.host;
  const [, authority, rest = ''] = /^http:\/\/([^/?]*)(.*)$/is.exec(written) ?? [];
  const isAbsolute = authority !== undefined;
  const own = isAbsolute ? parseAuthority(authority) : undefined;
  const host = isAbsolute ? own?.host : (origin.host ?? parseAuthority(hostHeader ?? '')?.host);
  const port = isAbsolute ? (own?.port ?? 80) : origin.port;
  const url = isAbsolute ? rest.replace(/^\/?/, '/') : written;
  if (host === undefined || port === undefined || !url.startsWith('/')) return undefined;
  const isFramed = 'stream' in incoming ? !incoming.stream.endAfterHeaders : 'transfer-encoding' in all;
  return {
    target: { host, port },
    secure: origin.secure && !isAbsolute,
    method,
    url,
    headers: { ...endToEnd(all), ...(hostHeader !== undefined && { host: hostHeader }) },
    hasBody: isFramed || Number(all['content-length']) > 0,
    isWebSocket: false,
  };
}
