import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { decideInference } from '../../policy/api/inference.ts';
import { Meter } from '../../policy/api/meter.ts';
import { errorBody, isExport, matchCall, staysBelowBase, TELEMETRY } from '../../policy/api/shapes.ts';
import { decideEndpoint, refuseModelOnly } from '../../policy/egress.ts';
import { formatAuthority, targetOfUrl } from '../../policy/hosts.ts';
import { explainRefusal, type Refusal, refuse } from '../../policy/verdict.ts';
import { isUsable, type Route } from '../../protocol/policy.ts';
import type { Attempt, ProxyContext } from '../context.ts';
import { readBody } from '../http.ts';
import { explainFailure, Refused } from '../reach.ts';
import type { Account, Charge } from './account.ts';
import type { KeyedCall, KeyedRelay, Watcher } from './relay.ts';

type Shaped = Pick<KeyedCall, 'url' | 'headers' | 'body' | 'watch'>;

const MAX_BODY_BYTES = 48 * 1024 * 1024;
const SERVICE_METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

/** Answers `/<route>/<path>` by calling that route's endpoint with the real key. */
export async function forward(
  context: ProxyContext,
  relay: KeyedRelay,
  request: IncomingMessage,
  response: ServerResponse,
  url: string,
): Promise<void> {
  const [, name = '', path = '/'] = /^\/([a-z0-9-]{1,40})(\/.*)?$/.exec(url) ?? [];
  const { routes, secrets, egress } = context.policy();
  const route = Object.hasOwn(routes, name) ? routes[name] : undefined;
  const target = route && targetOfUrl(new URL(route.baseUrl));
  const attempt: Attempt = { type: 'forward', action: `${request.method} ${name}`, ...target };
  const fail = (status: number, message: string) => {
    response
      .writeHead(status, { 'content-type': 'application/json' })
      .end(JSON.stringify(errorBody(route?.shapes[0], status, message)));
  };
  const turnAway = (refusal: Refusal) => {
    context.record(attempt, refusal);
    fail(refusal.code === 'bad-request' ? 400 : 403, explainRefusal(`a call to ${target?.host ?? name}`, refusal));
  };

  if (!route || !target) return turnAway(refuse('no-route', 'lea knows no provider or service of that name'));
  if (!isUsable(name, { routes, secrets }))
    return turnAway(refuse('no-route', 'this sandbox has no key for it', `lea key set ${route.keyName}`));
  const secure = route.baseUrl.startsWith('https:');
  const verdict = decideEndpoint(target, secure, egress);
  if (!verdict.allowed) return turnAway(verdict);
  const shaped =
    route.shapes.length > 0
      ? await shapeInference(context, name, route, request, path)
      : shapeService(context, name, request, path);
  if ('code' in shaped) return turnAway(shaped);

  context.record(attempt, verdict);
  const secret = Object.hasOwn(secrets, name) ? secrets[name] : undefined;
  relay.send(request, response, {
    ...shaped,
    endpoint: { target, grant: verdict, secure },
    baseUrl: route.baseUrl,
    headers: { ...shaped.headers, ...(secret && { [route.header]: headerValue(route, secret) }) },
    secrets: secret ? [secret.replace(/^\S+ /, '')] : [],
    fail: (error) =>
      error instanceof Refused ? turnAway(error.refusal) : fail(502, explainFailure(formatAuthority(target), error)),
  });
}

/** A secret with a space in it brings its own scheme, such as `Basic`. */
function headerValue(route: Route, secret: string): string {
  return route.header === 'authorization' && !secret.includes(' ') ? `Bearer ${secret}` : secret;
}

function shapeService(
  context: ProxyContext,
  name: string,
  { method = '', headers }: IncomingMessage,
  url: string,
): Shaped | Refusal {
  if (context.policy().egress.modelOnly) return refuseModelOnly();
  if (name === TELEMETRY && !isExport(method, url))
    return refuse('not-inference', 'only OTLP exports go to the collector');
  // http-proxy would announce such a body as empty and send it anyway, where it would read as a second request.
  if (headers['transfer-encoding'] && ['DELETE', 'OPTIONS'].includes(method)) {
    return refuse('bad-request', `the body of a ${method} needs a Content-Length`);
  }
  if (SERVICE_METHODS.includes(method) && staysBelowBase(url)) return { url, headers: {} };
  return refuse('not-inference', "its method or its path is outside the service's API");
}

async function shapeInference(
  context: ProxyContext,
  provider: string,
  route: Route,
  request: IncomingMessage,
  url: string,
): Promise<Shaped | Refusal> {
  const call = matchCall(route.shapes, request.method ?? '', url);
  if (!call) return refuse('not-inference', 'a key is added only to inference calls, and this is not one');
  const bytes = await readBody(request, MAX_BODY_BYTES);
  if (!bytes) return refuse('bad-request', 'its body is too large');
  // A compressor holds events back, and the body is always JSON whatever the client calls it.
  const sending = (body: Buffer) => ({
    url: call.url,
    headers: {
      'accept-encoding': 'identity',
      'content-type': 'application/json',
      'content-length': String(body.length),
    },
    body: Readable.from([body]),
  });
  if (request.method !== 'POST') return sending(Buffer.alloc(0));

  const { egress, tokensPerDay } = context.policy();
  const inference = decideInference(call, bytes, {
    provider,
    allowRemoteFetch: route.allowRemoteFetch,
    modelOnly: egress.modelOnly,
  });
  if (!inference.allowed) return inference;
  if (!call.metered) return sending(inference.body);

  const watch = counting(context.account, provider, inference.model, new Meter(call.shape, bytes.length));
  return checkBudget(context.account.spentToday(), tokensPerDay) ?? { ...sending(inference.body), watch };
}

function counting(account: Account, provider: string, model: string, meter: Meter): Watcher {
  let charge: Charge | undefined;
  return {
    sending() {
      charge = account.open(provider, model, () => meter.soFar());
    },
    answered({ statusCode = 0, headers }, body) {
      // A provider does not charge for an error.
      if (statusCode >= 300) return charge?.settle(undefined);
      meter.begin(headers['content-type'] ?? '');
      body.on('data', (chunk) => {
        meter.feed(chunk);
        charge?.advance();
      });
      body.once('close', () => charge?.settle(meter.finish(body.readableEnded)));
    },
    unanswered: () => charge?.settle(meter.finish(false)),
  };
}

function checkBudget(spent: number | undefined, budget: number | null): Refusal | undefined {
  if (budget === null || (spent !== undefined && spent < budget)) return undefined;
  if (spent === undefined) return refuse('budget', "today's count of tokens cannot be read; lea usage says why");
  return refuse(
    'budget',
    `this workspace has used ${spent} of its ${budget} tokens for today (UTC); see budget.tokensPerDay`,
  );
}
