import { decideEgress, type Grant } from '../egress.ts';
import type { Target } from '../hosts.ts';
import { checkHostHeader, checkOpening, type Opening } from '../opening.ts';
import type { EgressPolicy } from '../rules.ts';
import { type Refusal, refuse, type Verdict } from '../verdict.ts';

// Requests that go where the client says, with no key added.

interface DirectRules {
  egress: EgressPolicy;
}

/** A verdict that lets a connection be made. */
export type Admission = { allowed: true; rule: string; target: Target } & Grant;

interface HttpRequest {
  target: Target | undefined;
  method: string | undefined;
  hostHeader: string | undefined;
  /** That of the tunnel whose connection it is to use. */
  admission?: Admission | undefined;
}

export function decideTunnel({ target }: { target: Target | undefined }, rules: DirectRules): Admission | Refusal {
  if (!target) return refuse('bad-host', 'it names no valid host and port');
  const verdict = decideEgress(target, rules.egress);
  return verdict.allowed ? { ...verdict, target } : verdict;
}

/** The first bytes through a tunnel. */
export function decideOpening({ admission, opening }: { admission: Admission; opening: Opening }): Verdict {
  return checkOpening(admission.target, admission, opening) ?? admission;
}

export function decideHttp(request: HttpRequest, rules: DirectRules): Admission | Refusal {
  const mismatch = request.target && checkHostHeader(request.target, request.hostHeader);
  if (mismatch) return mismatch;
  // Its answer would repeat the login for the company's proxy.
  if (request.method === 'TRACE') return refuse('protocol', 'TRACE is not passed on');
  if (request.admission) return request.admission;
  const verdict = decideTunnel(request, rules);
  return verdict.allowed && !verdict.plain ? refuseSshOnly() : verdict;
}

/** A request for which the proxy itself is to start TLS. */
export function decideHttps({ admission }: { admission: Admission }): Verdict {
  return admission.tunnel.includes('tls') ? admission : refuseSshOnly();
}

function refuseSshOnly(): Refusal {
  return refuse('protocol', 'only SSH may go there');
}
