import { lookup } from 'node:dns/promises';
import { resolveCredentials } from '../../config/credentials.ts';
import { loadSettings } from '../../config/load.ts';
import { codeOf, LeaError } from '../../errors.ts';
import { type Destination, decideDestination } from '../../policy/destination.ts';
import { checkAddress, type Grant } from '../../policy/egress.ts';
import { isAddress, type Target } from '../../policy/hosts.ts';
import { PLACEHOLDER_KEY } from '../../policy/inside.ts';
import { isRead } from '../../policy/request-rules.ts';
import { decideRequest, decideTunnel } from '../../policy/requests/decide.ts';
import { Handouts } from '../../policy/requests/handouts.ts';
import type { RequestRules } from '../../policy/requests/request.ts';
import type { EgressPolicy } from '../../policy/rules.ts';
import type { Verdict } from '../../policy/verdict.ts';
import { type Credentials, UNSUPERVISED } from '../../protocol/policy.ts';
import { ProxyControl } from '../../sandbox/proxy-control.ts';
import { currentEgress, proxyPolicy } from '../../sandbox/proxy-policy.ts';
import { readRecord } from '../../sandbox/record.ts';
import { isStarted } from '../../sandbox/state.ts';
import type { Caller, SandboxTarget } from '../../sandbox/target.ts';
import { currentStops } from '../estop/guard.ts';

export type Checked = Target & Verdict<{ lookupError?: string; access?: Grant['access'] }> & { addresses: string[] };

/** The rules of a workspace's running sandbox, or else those that a launch would have. */
export function rulesAt({ paths }: Caller, target: SandboxTarget): { policy: EgressPolicy; sandbox?: string } {
  const { files, overrides } = target;
  // With --config or the like, the question is what that launch would get.
  const isHypothetical = overrides.configFile || overrides.launch?.modelOnly || overrides.launch?.allow.length;
  const record = isStarted(files) && !isHypothetical ? readRecord(files) : undefined;
  const policy = { ...currentEgress(paths, record ?? target), stops: currentStops(paths) };
  return { policy, ...(record && { sandbox: files.id }) };
}

/** The same, with the keys and repositories that have a say in a request. */
export function requestRulesAt(
  caller: Caller,
  target: SandboxTarget,
): { rules: RequestRules; sandbox: string | undefined } {
  const { policy: egress, sandbox } = rulesAt(caller, target);
  const running = sandbox === undefined ? undefined : new ProxyControl(target.files).policy;
  if (running) return { rules: { ...running, egress }, sandbox };
  const resolved = loadSettings(caller.paths, target.overrides, target.place);
  let credentials: Credentials = { routes: {}, secrets: {} };
  try {
    credentials = resolveCredentials(resolved, caller.env);
    // A verdict needs to know only that there will be a key.
    for (const [name, { source }] of Object.entries(credentials.routes))
      if (source) credentials.secrets[name] = PLACEHOLDER_KEY;
  } catch (error) {
    if (!(error instanceof LeaError)) throw error;
    caller.report.warn(`providers and services are left out: ${error.message}`);
  }
  const unused = { sandbox: '', idleSeconds: 0, authorities: [], authority: '', commands: UNSUPERVISED };
  const fixed = { ...unused, ...credentials, admitted: {}, tokensPerDay: null };
  return { rules: { ...proxyPolicy(caller.paths, target, resolved, fixed), egress }, sandbox };
}

/** What a proxy would decide of a connection. */
export function checkDestination(
  destination: Destination,
  policy: EgressPolicy,
  resolve = resolveName,
): Promise<Checked> {
  return withAddresses(destination, decideDestination(destination, policy), policy, resolve);
}

/** What it would decide of a request that has no credentials. */
export function checkRequest(destination: Destination, method: string, rules: RequestRules): Promise<Checked> {
  return withAddresses(destination, decide(destination, method, rules), rules.egress, resolveName);
}

/** As in a proxy, a refused name is never looked up. */
async function withAddresses(
  { host, port }: Target,
  verdict: Verdict<Grant>,
  policy: EgressPolicy,
  resolve: typeof resolveName,
): Promise<Checked> {
  const target = { host, port };
  if (!verdict.allowed) return { ...target, ...verdict, addresses: [] };
  const allowed = { allowed: true, rule: verdict.rule, access: verdict.access } as const;
  if (verdict.reach === 'host') return { ...target, ...allowed, addresses: [] };
  try {
    const addresses = isAddress(target.host) ? [target.host] : await resolve(target.host);
    const refusal = addresses.map((address) => checkAddress(target, verdict, address, policy)).find(Boolean);
    return { ...target, ...(refusal ?? allowed), addresses };
  } catch (error) {
    return { ...target, ...allowed, addresses: [], lookupError: codeOf(error) ?? 'unknown' };
  }
}

function decide(destination: Destination, method: string, rules: RequestRules): Verdict<Grant> {
  const { host, port, web } = destination;
  const [target, handouts] = [{ host, port }, new Handouts()];
  const tunnel = web ? decideTunnel(target, rules, handouts) : decideDestination(destination, rules.egress);
  if (!web || !tunnel.allowed || !tunnel.plain) return tunnel;
  const request = { target, ...web, method, headers: {}, hasBody: !isRead(method), isWebSocket: false };
  const decision = decideRequest(request, rules, { handouts, spentToday: () => 0, now: () => new Date() });
  if ('needs' in decision) {
    const condition = decision.needs === 'answer' && isRead(method) ? "Go's proxy has that version" : 'its body passes';
    return { ...tunnel, rule: `${tunnel.rule}, if ${condition}` };
  }
  return decision.allowed ? { ...tunnel, rule: decision.rule, reach: decision.endpoint.reach } : decision;
}

async function resolveName(name: string): Promise<string[]> {
  // The dot keeps the resolver from trying the name under the machine's search domains.
  return (await lookup(name.includes('.') ? `${name}.` : name, { all: true })).map(({ address }) => address);
}
