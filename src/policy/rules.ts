import type { Entry } from './entries.ts';
import type { Stops } from './stops.ts';

export interface EgressRule extends Entry {
  /** Where the entry was written. */
  source: string;
  /** When it lapses, in milliseconds since 1970. */
  expires?: number | undefined;
  /** lea chose it, and not the user, so its hosts are read-only. */
  preset?: true | undefined;
  /** It sets the rules of its own host aside. */
  write?: true | undefined;
  /** Only in `rules`: the requests that it is about. */
  method?: string | undefined;
  path?: string | undefined;
}

export interface EgressPolicy {
  allow: EgressRule[];
  deny: EgressRule[];
  internal: EgressRule[];
  /** Exact hosts. Without a port, an entry stands for 22. */
  gitSsh: EgressRule[];
  /** Ports on the host's loopback, each as an entry for `HOST_LOOPBACK`. */
  hostPorts: EgressRule[];
  /** Each narrows its hosts to reads, and to the requests that rules name. */
  rules: EgressRule[];
  /** Ranges that a name may resolve to, though they are not public. */
  allowRanges: string[];
  /** Nothing is open but the forwarder. */
  modelOnly: boolean;
  /** A connection to an unlisted host waits for the user's word. */
  asks: boolean;
  /** Model APIs that are closed because a budget is set: traffic through a tunnel cannot be counted. */
  unmetered: string[];
  /** The addresses of the machine that lea runs on, in normal form. */
  ownAddresses: string[];
  /** They beat every rule. They have a file of their own, and are added by whoever decides. */
  stops?: Stops;
}

/** What the sandbox calls the host's loopback, when it speaks to the proxy. */
export const HOST_LOOPBACK = 'localhost';

const RULE_LISTS = ['allow', 'deny', 'internal', 'gitSsh', 'hostPorts', 'rules'] as const;

/** The policy without the rules that have lapsed. */
export function inForce(policy: EgressPolicy, now: number): EgressPolicy {
  const current = RULE_LISTS.map((list) => [
    list,
    policy[list].filter(({ expires }) => expires === undefined || expires > now),
  ]);
  return { ...policy, ...Object.fromEntries(current) };
}
