import resolvers from '../../config/doh-resolvers.json' with { type: 'json' };
import { classifyAddress, isInRange, normaliseAddress } from './addresses.ts';
import { coversPort, type Entry, EVERY_NAME, formatEntry, isWebPort } from './entries.ts';
import { formatAuthority, isAddress, isUnder, type Target } from './hosts.ts';
import { formatRule, READ } from './request-rules.ts';
import { type EgressPolicy, type EgressRule, HOST_LOOPBACK } from './rules.ts';
import { findStop } from './stops.ts';
import { type Refusal, refuse, type Verdict } from './verdict.ts';

export type Protocol = 'tls' | 'http' | 'ssh' | 'other';

/** The conditions on which a target is allowed. */
export interface Grant {
  /** Where it may turn out to be: on the internet, on a private network too, or on the host's loopback. */
  reach: 'public' | 'internal' | 'host';
  /** What may be spoken through a tunnel to it. */
  tunnel: Protocol[];
  /** Whether plain HTTP may be sent to it outside a tunnel. */
  plain: boolean;
  /** Which requests may go there: any, reads and those that a rule names, or only the latter. */
  access: 'open' | 'read' | 'rules';
  /** It is a preset's host, and the user has not opened it. */
  isPreset?: boolean;
}

const SSH_PORT = 22;
const WEB: Protocol[] = ['tls', 'http'];

/** Whether the sandbox may connect to a target. Refusals come first, so that no entry can reopen DNS. */
export function decideEgress(target: Target, policy: EgressPolicy): Verdict<Grant> {
  const stopped = findStop(target.host, policy.stops);
  if (stopped) return stopped;
  if (policy.modelOnly) return refuseModelOnly();
  if (isPublicResolver(target.host)) return refuse('resolver', 'it is a DNS-over-HTTPS resolver');
  const denied = findDenial(target, policy);
  if (denied) return denied;
  if (policy.unmetered.some((domain) => isUnder(target.host, domain))) {
    return refuse('budget', "budget.tokensPerDay is set, so models are reached only through lea's forwarder");
  }
  if (target.host === HOST_LOOPBACK) return decideHostPort(target, policy);

  const web = decideWeb(target, policy);
  const ssh = policy.gitSsh.find((rule) => rule.host === target.host && (rule.port ?? SSH_PORT) === target.port);
  if (!ssh || (isAddress(target.host) && !isInternal(target, policy))) return web;
  if (web.allowed) return { ...web, tunnel: [...web.tunnel, 'ssh'] };
  const reach = isInternal(target, policy) ? 'internal' : 'public';
  return { allowed: true, rule: formatEntry(ssh), reach, tunnel: ['ssh'], plain: false, access: 'open' };
}

/** Whether a key may be sent to an endpoint. The user chose it, so it needs no entry unless it is internal. */
export function decideEndpoint(target: Target, secure: boolean, policy: EgressPolicy): Verdict<Pick<Grant, 'reach'>> {
  const denied = findStop(target.host, policy.stops) ?? findDenial(target, policy);
  if (denied) return denied;
  if (isLoopback(target.host)) return { allowed: true, rule: 'endpoint', reach: 'host' };
  if (isInternal(target, policy)) return { allowed: true, rule: target.host, reach: 'internal' };
  if (secure) return { allowed: true, rule: 'endpoint', reach: 'public' };
  const reason = 'a key travels over plain HTTP only to an internal host';
  return refuse('plain-http', reason, `lea egress allow --internal ${target.host}`);
}

/** Why an allowed target may not be reached at the address that it resolved to. */
export function checkAddress(
  target: Target,
  { reach }: Pick<Grant, 'reach'>,
  address: string,
  policy: EgressPolicy,
): Refusal | undefined {
  const kind = classifyAddress(address);
  const isNamed = !isAddress(target.host);
  const leads = `it leads to ${address}`;
  if (kind === 'loopback' || kind === 'link-local') return refuse('special-address', `${leads}, a ${kind} address`);
  if ((isNamed || reach !== 'internal') && policy.ownAddresses.includes(normaliseAddress(address))) {
    return refuse('host-address', `${leads}, an address of the host`);
  }
  if (kind === 'special') return refuse('special-address', `${leads}, a special address`);
  if (kind === 'public' || (isNamed && policy.allowRanges.some((range) => isInRange(address, range)))) return undefined;
  if (kind === 'fake-ip') {
    const cure = 'add 198.18.0.0/15 to egress.allowRanges in config.yaml';
    return refuse('fake-ip', `${leads}, as every name does behind a VPN with fake-IP DNS; if you use one, ${cure}`);
  }
  if (reach === 'internal') return undefined;
  return refuse('private-address', `${leads}, a private address`, `lea egress allow --internal ${entryFor(target)}`);
}

export function isLoopback(host: string): boolean {
  return host === HOST_LOOPBACK || (isAddress(host) && classifyAddress(host) === 'loopback');
}

export function refuseModelOnly(): Refusal {
  return refuse('model-only', 'this sandbox was started with --model-only');
}

/** The command that has a host take every request. */
export function commandToOpen(target: Target): string {
  return `lea egress allow ${isAddress(target.host) ? '--internal ' : ''}${entryFor(target)} --write`;
}

/** The rules that are about a target. */
export function rulesFor(target: Target, policy: EgressPolicy): EgressRule[] {
  const isSetAside = (rule: EgressRule) =>
    [policy.allow, policy.internal].some((list) =>
      list.some((entry) => entry.write && formatEntry(entry) === formatEntry(rule)),
    );
  return policy.rules.filter(
    (rule) => isUnder(target.host, rule.host) && coversPort(rule, target.port) && !isSetAside(rule),
  );
}

/** Whether a rule narrows an entry's host. Of the two, the more specific decides, and the rule wins a tie. */
export function isNarrowed(entry: Entry, rules: EgressRule[]): boolean {
  return rules.some((rule) => rule.host.length >= entry.host.length);
}

export function refuseSsh(target: Target): Refusal {
  const entry = target.port === SSH_PORT ? target.host : formatAuthority(target);
  return refuse('ssh', 'SSH goes only to the hosts in LEA_GIT_SSH', `lea egress allow --ssh ${entry}`);
}

function decideWeb(target: Target, policy: EgressPolicy): Verdict<Grant> {
  const internal = policy.internal.find((rule) => rule.host === target.host && coversPort(rule, target.port));
  const rules = rulesFor(target, policy);
  if (internal) {
    const access = isNarrowed(internal, rules) ? 'read' : 'open';
    // One private address often serves many names, and only TLS and HTTP show which of them is meant.
    const tunnel: Protocol[] = isAddress(target.host) && access === 'open' ? [...WEB, 'other'] : WEB;
    return { allowed: true, rule: formatEntry(internal), reach: 'internal', tunnel, plain: true, access };
  }
  if (isAddress(target.host) && !isInternal(target, policy)) return refuseLiteral(target);

  const named = isAddress(target.host) ? [] : policy.allow.filter((rule) => coversName(rule, target.host));
  const granted = { allowed: true, reach: 'public', tunnel: WEB, plain: true } as const;
  const reading = rules.filter(({ method }) => method === READ);
  const listed = mostSpecific([...reading, ...named.filter((rule) => coversPort(rule, target.port))]);
  if (listed) {
    const access = listed.preset || isNarrowed(listed, rules) ? 'read' : 'open';
    const isPreset = access === 'read' && named.some((rule) => rule.preset && coversPort(rule, target.port));
    return { ...granted, rule: formatRule(listed), access, ...(isPreset && { isPreset }) };
  }
  if (rules[0]) return { ...granted, rule: formatRule(rules[0]), access: 'rules' };
  if (target.port === SSH_PORT) return refuseSsh(target);
  if (isInternal(target, policy)) return refusePort(target, '--internal ');
  if (named.length > 0) return refusePort(target, '');
  // A name without a dot can only be on the local network.
  const flag = target.host.includes('.') ? '' : '--internal ';
  return refuse('not-listed', 'it is not on the allowlist', `lea egress allow ${flag}${entryFor(target)}`);
}

/** The user's entry wins a tie with a preset's. `*` is shorter than any name, so it beats none. */
function mostSpecific(entries: EgressRule[]): EgressRule | undefined {
  const rank = ({ host, preset }: EgressRule) => host.length + (preset ? 0 : 0.5);
  return entries.toSorted((one, other) => rank(other) - rank(one))[0];
}

function decideHostPort({ port }: Target, policy: EgressPolicy): Verdict<Grant> {
  const rule = policy.hostPorts.find((entry) => entry.port === port);
  if (!rule) return refuse('host-port', `port ${port} of the host is not open`, `lea egress allow --host-port ${port}`);
  return {
    allowed: true,
    rule: formatEntry(rule),
    reach: 'host',
    tunnel: ['tls', 'http', 'ssh', 'other'],
    plain: true,
    access: 'open',
  };
}

function findDenial(target: Target, policy: EgressPolicy): Refusal | undefined {
  const denied = policy.deny.find(
    (rule) => coversName(rule, target.host) && (rule.port ?? target.port) === target.port,
  );
  return denied && refuse('denied', `egress.deny has ${formatEntry(denied)}`);
}

function isInternal(target: Target, policy: EgressPolicy): boolean {
  return policy.internal.some((rule) => rule.host === target.host);
}

function coversName(rule: Entry, host: string): boolean {
  return rule.host === EVERY_NAME || isUnder(host, rule.host);
}

function refusePort(target: Target, flag: string): Refusal {
  const fix = `lea egress allow ${flag}${formatAuthority(target)}`;
  return refuse('port-not-listed', `port ${target.port} is not allowed on this host`, fix);
}

function refuseLiteral(target: Target): Refusal {
  if (classifyAddress(target.host) === 'private' && !target.host.includes(':')) {
    return refuse('private-address', 'it is a private address', `lea egress allow --internal ${entryFor(target)}`);
  }
  return refuse('address-literal', 'hosts are reached by name, not by address');
}

export function entryFor(target: Target): string {
  return isWebPort(target.port) ? target.host : formatAuthority(target);
}

/** Whether a host answers DNS over HTTPS for anyone. A query to one carries data to whoever owns the name asked for. */
export function isPublicResolver(host: string): boolean {
  return host.startsWith('doh.') || resolvers.some((resolver) => isUnder(host, resolver));
}
