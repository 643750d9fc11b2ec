import type { Listed } from '../../config/list-edits.ts';
import { checkAddress, decideEgress, decideEndpoint, entryFor, isLoopback, rulesFor } from '../../policy/egress.ts';
import { isAddress, type Target } from '../../policy/hosts.ts';
import { READ } from '../../policy/request-rules.ts';
import type { EgressPolicy } from '../../policy/rules.ts';

export interface Visit {
  target: Target;
  isSecure: boolean;
  hasLogin: boolean;
  /** None if the name could not be looked up. */
  addresses: string[];
}

/** The entries that a sandbox lacks to reach a registry, or why it is not to. */
export function accessTo(visit: Visit, egress: EgressPolicy): Listed[] | string {
  const { target, isSecure, hasLogin, addresses } = visit;
  if (isLoopback(target.host)) {
    return `it is on this machine, where lea cannot keep it read-only; to open it, run: lea egress allow --host-port ${target.port}`;
  }
  const endpoint = decideEndpoint(target, true, egress);
  if (!endpoint.allowed) return endpoint.reason;
  const refusals = addresses.flatMap((address) => checkAddress(target, endpoint, address, egress) ?? []);
  const lasting = refusals.find(({ code }) => code !== 'private-address' && code !== 'fake-ip');
  if (lasting) return lasting.reason;

  const isInternal = endpoint.reach === 'internal' || refusals.some(({ code }) => code === 'private-address');
  const isOpen = decideEgress(target, egress).allowed;
  const entry = entryFor(target);
  if (isAddress(target.host) && (!isInternal || target.host.includes(':'))) return 'hosts are reached by name';
  if (isInternal) return isOpen && endpoint.reach === 'internal' ? [] : [{ list: 'internalHosts', entry }];
  if (hasLogin) return isSecure ? [] : 'a token travels over plain HTTP only to an internal host';
  if (isOpen) return [];
  // A name without a dot can only be on the local network.
  return target.host.includes('.') ? readOnlyRule(target, egress) : [{ list: 'internalHosts', entry }];
}

/** The rule that keeps a run from publishing, unless it is there. It also opens a public host. */
export function readOnlyRule(target: Target, egress: EgressPolicy): Listed[] {
  const isThere = rulesFor(target, egress).some(({ host, method }) => host === target.host && method === READ);
  return isThere ? [] : [{ list: 'rules', entry: `${READ} ${entryFor(target)}` }];
}
