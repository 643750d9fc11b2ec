import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../errors.ts';
import { checkAddress, type Grant } from '../policy/egress.ts';
import { isAddress, type Target } from '../policy/hosts.ts';
import type { Refusal } from '../policy/verdict.ts';
import { upstreamProxyOf } from '../protocol/policy.ts';
import type { ProxyContext } from './context.ts';
import { dialUpstream, tunnelUpstream, UpstreamFailure } from './upstream.ts';

const DIAL_TIMEOUT_MS = 10_000;
const MAX_ADDRESSES_TRIED = 3;
const OPTIONAL_LOOKUP_MS = 2_000;

/** Thrown when the policy stops a request, as opposed to the network. */
export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal) {
    super(refusal.reason);
    this.refusal = refusal;
  }
}

/** The company's proxy, if the way leads through one. */
export function upstreamFor({ policy }: ProxyContext, { reach }: Pick<Grant, 'reach'>): URL | undefined {
  return reach === 'public' ? upstreamProxyOf(policy()) : undefined;
}

/**
 * Connects to an allowed target. The name is resolved once, so the address checked is the address dialled.
 * `plain` is for plain HTTP, which a company's proxy takes without a tunnel.
 */
export async function reach(
  context: ProxyContext,
  target: Target,
  grant: Pick<Grant, 'reach'>,
  plain = false,
): Promise<Duplex> {
  const { network } = context;
  if (grant.reach === 'host') return network.dialHost(target.port);

  const via = upstreamFor(context, grant);
  const lookup = isAddress(target.host) ? Promise.resolve([target.host]) : network.resolve(target.host);
  // Behind a company's proxy, outside names often do not resolve at all. One that does is still checked.
  const addresses = await (via ? Promise.race([lookup.catch(() => []), sleep(OPTIONAL_LOOKUP_MS, [])]) : lookup);
  for (const address of addresses) {
    const refusal = checkAddress(target, grant, address, context.policy().egress);
    if (refusal) throw new Refused(refusal);
  }
  if (via) return plain ? dialUpstream(context, via) : tunnelUpstream(context, via, target);

  let failure: unknown;
  for (const address of addresses.slice(0, MAX_ADDRESSES_TRIED)) {
    try {
      return await network.dial(address, target.port, DIAL_TIMEOUT_MS);
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure ?? new Error('the name has no address');
}

const FAILURES: Partial<Record<string, string>> = {
  ENOTFOUND: 'the name does not resolve',
  EAI_AGAIN: 'the name server did not answer',
  ECONNREFUSED: 'nothing listens on that port',
  ECONNRESET: 'the other side closed the connection',
  ETIMEDOUT: 'the connection timed out',
};

/** What is wrong with a server's certificate, if that is the failure. */
export function certificateFault(error: unknown): string | undefined {
  const code = codeOf(error) ?? '';
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return 'its certificate is for another name';
  if (/SELF_SIGNED|ISSUER|LEAF/.test(code)) return `its certificate is not trusted (${code}); see caCertificates`;
  return code.startsWith('CERT_') ? `its certificate is not valid (${code})` : undefined;
}

export function explainFailure(subject: string, error: unknown): string {
  const code = codeOf(error) ?? 'the connection failed';
  const cause = error instanceof UpstreamFailure ? error.message : (certificateFault(error) ?? FAILURES[code] ?? code);
  return `lea could not reach ${subject}: ${cause}.`;
}
