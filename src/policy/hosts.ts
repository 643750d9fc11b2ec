import { isIPv4, isIPv6 } from 'node:net';
import { domainToASCII } from 'node:url';

/** Where a connection is headed. `host` is in normal form. */
export interface Target {
  host: string;
  port: number;
}

// URL parsers decode, drop or stop at these, so two of them could read one text as two hosts.
const AMBIGUOUS = /[\p{Cc}\s%@/\\?#]/u;
const LABEL = /^[a-z0-9_][a-z0-9_-]{0,62}$/;
/** What nearly every client sends: it is not encoded, and ends in nothing that could be read as a number. */
const NORMAL_NAME = /^(?!.*xn--)(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}$/;
const MAX_NAME_LENGTH = 253;

/**
 * The one spelling that lea compares, logs and dials: lower-case ASCII with no trailing dot, or an address in its
 * usual notation, however it was spelt. Undefined when the text is not a host.
 */
export function normaliseHost(text: string): string | undefined {
  if (text.length <= MAX_NAME_LENGTH && NORMAL_NAME.test(text)) return text;
  if (AMBIGUOUS.test(text)) return undefined;
  if (text.includes(':')) return normaliseIpv6(text);
  const host = domainToASCII(text).replace(/\.$/, '');
  if (host.length > MAX_NAME_LENGTH) return undefined;
  // Node 24 encodes some names into a spelling that it then refuses to read.
  if (host !== text && domainToASCII(host) !== host) return undefined;
  return host.split('.').every((label) => LABEL.test(label)) ? host : undefined;
}

function normaliseIpv6(text: string): string | undefined {
  const address = text.replace(/^\[(.*)\]$/, '$1');
  return isIPv6(address) ? new URL(`http://[${address}]`).hostname.slice(1, -1) : undefined;
}

export function parsePort(text: string): number | undefined {
  const port = /^\d{1,5}$/.test(text) ? Number(text) : 0;
  return port >= 1 && port <= 65535 ? port : undefined;
}

/** Reads `host`, `host:port` or `[v6]:port`. */
export function parseAuthority(text: string): { host: string; port?: number } | undefined {
  const [, hostText = text, portText] = /^(\[.*\]|[^:]*):([^:]*)$/.exec(text) ?? [];
  const host = normaliseHost(hostText);
  if (host === undefined) return undefined;
  if (portText === undefined) return { host };
  const port = parsePort(portText);
  return port === undefined ? undefined : { host, port };
}

export function formatAuthority({ host, port }: { host: string; port?: number | undefined }): string {
  if (port === undefined) return host;
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function targetOfUrl(url: URL): Target | undefined {
  const host = normaliseHost(url.hostname);
  const port = Number(url.port) || (url.protocol === 'https:' ? 443 : 80);
  return host === undefined ? undefined : { host, port };
}

export function isAddress(host: string): boolean {
  // Node's pattern for IPv6 takes milliseconds to compile.
  return host.includes(':') ? isIPv6(host) : isIPv4(host);
}

/** Whether `host` is `domain` or one of its subdomains. */
export function isUnder(host: string, domain: string): boolean {
  return host === domain || (host.endsWith(domain) && host.at(-domain.length - 1) === '.' && !isAddress(host));
}

export interface PortPair {
  host: number;
  inside: number;
}

/** Reads `PORT`, or `HOST:INSIDE` in Docker's order. */
export function parsePortPair(text: string): PortPair | undefined {
  const ports = text.split(':').map(parsePort);
  const [host, inside] = [ports[0], ports.at(-1)];
  return ports.length <= 2 && host && inside ? { host, inside } : undefined;
}
