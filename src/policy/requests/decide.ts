import { decideEgress, type Grant } from '../egress.ts';
import { GITHUB_TOKEN } from '../github/access.ts';
import type { Target } from '../hosts.ts';
import { INSIDE } from '../inside.ts';
import { checkHostHeader } from '../opening.ts';
import { refuse, type Verdict } from '../verdict.ts';
import { decideGitHub, isForGitHub, isGitHub } from './github.ts';
import type { Handouts } from './handouts.ts';
import { decideHost } from './host.ts';
import type { Decision, Facts, Request, RequestRules } from './request.ts';
import { decideRoute, routeOf, servicesAt } from './routes.ts';

/** With `isTerminated`, the proxy answers the TLS itself, and each request inside is still to be decided. */
export type Admission = Grant & { isTerminated: boolean };

/**
 * The verdict on an HTTP request, with what to send if it passes. Where the head cannot settle it, this names what it
 * needs and is asked again, so that nothing is read or dialled for a request that its head rules out.
 */
export function decideRequest(request: Request, rules: RequestRules, facts: Facts): Decision {
  const { target, headers, method } = request;
  const mismatch = target.host !== INSIDE.proxyHost && checkHostHeader(target, headers.host?.toString());
  if (mismatch) return mismatch;
  // Its answer would repeat what the proxy has added.
  if (method === 'TRACE') return refuse('protocol', 'TRACE is not passed on');
  const routed = routeOf(request, rules);
  if (routed) return decideRoute(request, routed, rules, facts);
  return (isForGitHub(request) ? decideGitHub : decideHost)(request, rules, facts);
}

/** Whether a connection may be made to a target, and whether the proxy must see what goes through it. */
export function decideTunnel(target: Target, rules: RequestRules, handouts: Handouts): Verdict<Admission> {
  const verdict = decideEgress(target, rules.egress);
  const addsToken =
    (isGitHub(target) && Object.hasOwn(rules.secrets, GITHUB_TOKEN)) || servicesAt(target, rules).length > 0;
  if (verdict.allowed) return { ...verdict, isTerminated: addsToken || verdict.access !== 'open' };
  const isUnlisted = verdict.code === 'not-listed' || verdict.code === 'port-not-listed';
  if (!isUnlisted || !(addsToken || handouts.leadsTo(target))) return verdict;
  const grant: Grant = { reach: 'public', tunnel: ['tls', 'http'], plain: true, access: 'rules' };
  return { allowed: true, rule: 'endpoint', ...grant, isTerminated: true };
}
