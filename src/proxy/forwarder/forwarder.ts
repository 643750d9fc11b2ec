import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { Meter } from '../../policy/api/meter.ts';
import { type ApiCall, errorBody } from '../../policy/api/shapes.ts';
import { formatAuthority, targetOfUrl } from '../../policy/hosts.ts';
import { decideRequest } from '../../policy/requests/decide.ts';
import type { KeyedRoute } from '../../policy/requests/forward.ts';
import { explainRefusal, type Refusal } from '../../policy/verdict.ts';
import type { Attempt, ProxyContext } from '../context.ts';
import { readBody } from '../http.ts';
import { explainFailure, Refused } from '../reach.ts';
import type { KeyedCall, KeyedRelay, Watcher } from './relay.ts';
import type { CountedCall, TokenCounter } from './token-counter.ts';

type Shaped = Pick<KeyedCall, 'url' | 'headers' | 'body' | 'watch'>;

const MAX_BODY_BYTES = 48 * 1024 * 1024;

/** Answers `/<route>/<path>` by calling that route's endpoint with the real key. */
export async function forward(
  context: ProxyContext,
  relay: KeyedRelay,
  request: IncomingMessage,
  response: ServerResponse,
  url: string,
): Promise<void> {
  const [, name = '', path = '/'] = /^\/([a-z0-9-]{1,40})(\/.*)?$/.exec(url) ?? [];
  const policy = context.policy();
  const { routes, secrets } = policy;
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

  const { method = '', headers } = request;
  const isChunked = Boolean(headers['transfer-encoding']);
  const verdict = decideRequest({ kind: 'forward', route: name, method, url: path, isChunked }, policy);
  if (!verdict.allowed) return turnAway(verdict);
  const shaped: Shaped | Refusal = verdict.call
    ? await shapeModelCall(context, name, verdict.route, request, verdict.call)
    : { url: path, headers: {} };
  if ('code' in shaped) return turnAway(shaped);

  context.record(attempt, verdict);
  const secret = Object.hasOwn(secrets, name) ? secrets[name] : undefined;
  relay.send(request, response, {
    ...shaped,
    endpoint: { target: verdict.target, grant: verdict, secure: verdict.secure },
    baseUrl: verdict.route.baseUrl,
    headers: { ...shaped.headers, ...(secret && { [verdict.route.header]: headerValue(verdict.route, secret) }) },
    secrets: secret ? [secret.replace(/^\S+ /, '')] : [],
    fail: (error) =>
      error instanceof Refused
        ? turnAway(error.refusal)
        : fail(502, explainFailure(formatAuthority(verdict.target), error)),
  });
}

/** A secret with a space in it brings its own scheme, such as `Basic`. */
function headerValue(route: KeyedRoute, secret: string): string {
  return route.header === 'authorization' && !secret.includes(' ') ? `Bearer ${secret}` : secret;
}

async function shapeModelCall(
  context: ProxyContext,
  provider: string,
  { allowRemoteFetch }: KeyedRoute,
  request: IncomingMessage,
  call: ApiCall,
): Promise<Shaped | Refusal> {
  const { tokenCounter } = context;
  const { method = '' } = request;
  const body = await readBody(request, MAX_BODY_BYTES);
  const verdict = decideRequest(
    { kind: 'model-call', provider, allowRemoteFetch, method, call, body, spentToday: tokenCounter.spentToday() },
    context.policy(),
  );
  if (!verdict.allowed) return verdict;
  const { model } = verdict;
  return {
    url: call.url,
    // A compressor holds events back, and the body is always JSON whatever the client calls it.
    headers: {
      'accept-encoding': 'identity',
      'content-type': 'application/json',
      'content-length': String(verdict.body.length),
    },
    body: Readable.from([verdict.body]),
    ...(model !== undefined && {
      watch: counting(tokenCounter, provider, model, new Meter(call.shape, body?.length ?? 0)),
    }),
  };
}

function counting(tokenCounter: TokenCounter, provider: string, model: string, meter: Meter): Watcher {
  let counted: CountedCall | undefined;
  return {
    sending() {
      counted = tokenCounter.open(provider, model, () => meter.soFar());
    },
    answered({ statusCode = 0, headers }, body) {
      // A provider does not charge for an error.
      if (statusCode >= 300) return counted?.settle(undefined);
      meter.begin(headers['content-type'] ?? '');
      body.on('data', (chunk) => {
        meter.feed(chunk);
        counted?.advance();
      });
      body.once('close', () => counted?.settle(meter.finish(body.readableEnded)));
    },
    unanswered: () => counted?.settle(meter.finish(false)),
  };
}
