import { LeaError } from '../errors.ts';
import { decideEgress, type Grant, refuseSsh } from './egress.ts';
import { parseAuthority, type Target } from './hosts.ts';
import type { EgressPolicy } from './rules.ts';
import type { Verdict } from './verdict.ts';

export interface Destination extends Target {
  ssh: boolean;
  /** For a URL of the web's. */
  web?: { secure: boolean; url: string } | undefined;
}

const PORTS: Partial<Record<string, number>> = { http: 80, ws: 80, https: 443, wss: 443, ssh: 22, git: 9418 };

/** Reads a URL, `host`, `host:port` or git's `user@host:path`. */
export function parseDestination(text: string): Destination {
  const url = text.trim().replace(/^[\w.-]+@([^/:]+):/, 'ssh://$1/');
  const [, written = 'https', authority = '', rest = ''] =
    /^(?:([a-z][\w+.-]*):\/\/)?([^/?#]*)([^#]*)/i.exec(url) ?? [];
  const scheme = written.toLowerCase().replace(/^git\+/, '');
  const parsed = parseAuthority(authority.replace(/^[^\\]*@/, ''));
  const port = parsed?.port ?? PORTS[scheme];
  const web = /^https?$/.test(scheme) ? { secure: scheme === 'https', url: rest.replace(/^\/?/, '/') } : undefined;
  if (parsed && typeof port === 'number') return { host: parsed.host, port, ssh: scheme === 'ssh', web };
  throw new LeaError('That names no host and port.', 'Give a URL like https://example.org, or host:port.', 'usage');
}

/** As much of the proxy's verdict as can be told without a lookup or a connection. */
export function decideDestination({ ssh, host, port }: Destination, policy: EgressPolicy): Verdict<Grant> {
  const target = { host, port };
  const verdict = decideEgress(target, policy);
  return verdict.allowed && ssh && !verdict.tunnel.includes('ssh') ? refuseSsh(target) : verdict;
}
