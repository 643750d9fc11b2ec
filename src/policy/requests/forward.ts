import { decideInference } from '../api/inference.ts';
import { type ApiCall, isExport, matchCall, type Shape, staysBelowBase, TELEMETRY } from '../api/shapes.ts';
import { decideEndpoint, type Grant, refuseModelOnly } from '../egress.ts';
import { type Target, targetOfUrl } from '../hosts.ts';
import type { EgressPolicy } from '../rules.ts';
import { type Refusal, refuse, type Verdict } from '../verdict.ts';

// Requests for a provider or a service, to which the proxy adds a key.

export interface KeyedRoute {
  baseUrl: string;
  header: string;
  shapes: Shape[];
  keyName: string;
  keyless: boolean;
  allowRemoteFetch: boolean;
}

export interface ForwardRules {
  egress: EgressPolicy;
  routes: Record<string, KeyedRoute>;
  secrets: Record<string, string>;
  tokensPerDay: number | null;
}

interface ForwardRequest {
  route: string;
  method: string;
  url: string;
  isChunked: boolean;
}

interface ModelCall {
  provider: string;
  allowRemoteFetch: boolean;
  method: string;
  call: ApiCall;
  /** Undefined if it is too large. */
  body: Buffer | undefined;
  /** Undefined if the count cannot be read. */
  spentToday: number | undefined;
}

export interface Forwarding extends Pick<Grant, 'reach'> {
  route: KeyedRoute;
  target: Target;
  secure: boolean;
  /** Set for a provider. Its body is still to be decided. */
  call?: ApiCall;
}

const SERVICE_METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

export function isUsable(route: string, { routes, secrets }: Pick<ForwardRules, 'routes' | 'secrets'>): boolean {
  return Object.hasOwn(routes, route) && (Object.hasOwn(secrets, route) || routes[route]?.keyless === true);
}

export function decideForward(request: ForwardRequest, rules: ForwardRules): Verdict<Forwarding> {
  const route = Object.hasOwn(rules.routes, request.route) ? rules.routes[request.route] : undefined;
  const target = route && targetOfUrl(new URL(route.baseUrl));
  if (!route || !target) return refuse('no-route', 'lea knows no provider or service of that name');
  if (!isUsable(request.route, rules))
    return refuse('no-route', 'this sandbox has no key for it', `lea key set ${route.keyName}`);
  const secure = route.baseUrl.startsWith('https:');
  const verdict = decideEndpoint(target, secure, rules.egress);
  if (!verdict.allowed) return verdict;
  if (route.shapes.length === 0) return checkService(request, rules.egress) ?? { ...verdict, route, target, secure };
  const call = matchCall(route.shapes, request.method, request.url);
  if (!call) return refuse('not-inference', 'a key is added only to inference calls, and this is not one');
  return { ...verdict, route, target, secure, call };
}

/** Gives the body to send, and the model if the call is to be counted. */
export function decideModelCall(
  { provider, allowRemoteFetch, method, call, body, spentToday }: ModelCall,
  { egress, tokensPerDay }: ForwardRules,
): { allowed: true; body: Buffer; model?: string } | Refusal {
  if (!body) return refuse('bad-request', 'its body is too large');
  if (method !== 'POST') return { allowed: true, body: Buffer.alloc(0) };
  const inference = decideInference(call, body, { provider, allowRemoteFetch, modelOnly: egress.modelOnly });
  if (!inference.allowed) return inference;
  if (!call.metered) return { allowed: true, body: inference.body };
  return checkBudget(spentToday, tokensPerDay) ?? inference;
}

function checkService({ route, method, url, isChunked }: ForwardRequest, egress: EgressPolicy): Refusal | undefined {
  if (egress.modelOnly) return refuseModelOnly();
  if (route === TELEMETRY && !isExport(method, url))
    return refuse('not-inference', 'only OTLP exports go to the collector');
  // http-proxy would announce such a body as empty and send it anyway, where it would read as a second request.
  if (isChunked && ['DELETE', 'OPTIONS'].includes(method))
    return refuse('bad-request', `the body of a ${method} needs a Content-Length`);
  if (SERVICE_METHODS.includes(method) && staysBelowBase(url)) return undefined;
  return refuse('not-inference', "its method or its path is outside the service's API");
}

function checkBudget(spent: number | undefined, budget: number | null): Refusal | undefined {
  if (budget === null || (spent !== undefined && spent < budget)) return undefined;
  if (spent === undefined) return refuse('budget', "today's count of tokens cannot be read; lea usage says why");
  return refuse(
    'budget',
    `this workspace has used ${spent} of its ${budget} tokens for today (UTC); see budget.tokensPerDay`,
  );
}
