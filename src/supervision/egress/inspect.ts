import { lookup } from 'node:dns/promises';
import { codeOf } from '../../errors.ts';
import { type Destination, decideDestination } from '../../policy/destination.ts';
import { checkAddress } from '../../policy/egress.ts';
import { isAddress, type Target } from '../../policy/hosts.ts';
import type { EgressPolicy } from '../../policy/rules.ts';
import type { Verdict } from '../../policy/verdict.ts';
import { currentEgress } from '../../sandbox/proxy-policy.ts';
import { readRecord } from '../../sandbox/record.ts';
import { isStarted } from '../../sandbox/state.ts';
import type { Caller, SandboxTarget } from '../../sandbox/target.ts';
import { currentStops } from '../estop/guard.ts';

export type Checked = Target & Verdict<{ lookupError?: string }> & { addresses: string[] };

/** The rules of a workspace's running sandbox, or else those that a launch would have. */
export function rulesAt({ paths }: Caller, target: SandboxTarget): { policy: EgressPolicy; sandbox?: string } {
  const { files, overrides } = target;
  // With --config or the like, the question is what that launch would get.
  const isHypothetical = overrides.configFile || overrides.launch?.modelOnly || overrides.launch?.allow.length;
  const record = isStarted(files) && !isHypothetical ? readRecord(files) : undefined;
  const policy = { ...currentEgress(paths, record ?? target), stops: currentStops(paths) };
  return { policy, ...(record && { sandbox: files.id }) };
}

/** What a proxy would decide. As there, a refused name is never looked up. */
export async function checkDestination(
  destination: Destination,
  policy: EgressPolicy,
  resolve = resolveName,
): Promise<Checked> {
  const target = { host: destination.host, port: destination.port };
  const verdict = decideDestination(destination, policy);
  if (!verdict.allowed) return { ...target, ...verdict, addresses: [] };
  const allowed = { allowed: true, rule: verdict.rule } as const;
  if (verdict.reach === 'host') return { ...target, ...allowed, addresses: [] };
  try {
    const addresses = isAddress(target.host) ? [target.host] : await resolve(target.host);
    const refusal = addresses.map((address) => checkAddress(target, verdict, address, policy)).find(Boolean);
    return { ...target, ...(refusal ?? allowed), addresses };
  } catch (error) {
    return { ...target, ...allowed, addresses: [], lookupError: codeOf(error) ?? 'unknown' };
  }
}

async function resolveName(name: string): Promise<string[]> {
  // The dot keeps the resolver from trying the name under the machine's search domains.
  return (await lookup(name.includes('.') ? `${name}.` : name, { all: true })).map(({ address }) => address);
}
