import { isUnder, normaliseHost } from './hosts.ts';
import { INSIDE } from './inside.ts';
import type { EgressPolicy } from './rules.ts';

export type Lists = Pick<EgressPolicy, 'allow' | 'internal' | 'rules'>;

/** Where a name leads, as a sandbox sees it. */
export type Lead = 'proxy' | 'loopback' | 'nowhere';

// Programs probe such names, and expect to hear at once that there is none.
const NOT_ON_THE_INTERNET = ['alt', 'arpa', 'invalid', 'local', 'localdomain', 'onion'];
// Always open, so that a refusal on one of these can be explained.
const USUAL_PORTS = [80, 443, 8080, 8443];

/** No name is looked up outside. One that is not allowed leads to the proxy too, which says why. */
export function leadOf(text: string, { allow, internal, rules }: Lists): Lead {
  const name = normaliseHost(text);
  if (name === undefined) return 'nowhere';
  if (isUnder(name, 'localhost')) return 'loopback';
  if (internal.some(({ host }) => host === name)) return 'proxy';
  if (!name.includes('.')) return 'nowhere';
  const isReserved = NOT_ON_THE_INTERNET.some((domain) => isUnder(name, domain));
  return isReserved && ![...allow, ...rules].some(({ host }) => isUnder(name, host)) ? 'nowhere' : 'proxy';
}

/** The ports on which a proxy that has an address of its own takes connections that were meant for other hosts. */
export function directPorts({ allow, internal, rules }: Lists): number[] {
  const listed = [...allow, ...internal, ...rules].flatMap(({ port }) => port ?? []);
  return [...new Set([...USUAL_PORTS, ...listed])].filter((port) => port !== INSIDE.proxyPort);
}
