import type { ClientRequest, IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { Stream, type Writable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import httpProxy from 'http-proxy';
import { Meter } from '../policy/api/meter.ts';
import { formatAuthority } from '../policy/hosts.ts';
import type { Passage } from '../policy/requests/request.ts';
import type { ProxyContext } from './context.ts';
import { type Endpoints, headersOf } from './endpoints.ts';
import { endToEnd } from './http.ts';
import { AGAIN, type Outcome, type Retry } from './key-renewal.ts';
import { passBack, withoutSecrets } from './relay.ts';
import type { CountedCall } from './token-counter.ts';

export type ProviderCall = Passage & Required<Pick<Passage, 'provider'>>;

const PIECE_BYTES = 128 * 1024;

interface UnderWay {
  call: ProviderCall;
  meter: Meter;
  counted?: CountedCall | undefined;
  isAnswered: boolean;
  retry: Retry | undefined;
  passed(outcome?: Outcome): void;
  failed(error: unknown): void;
}

/** Relays calls to providers, and counts their tokens. */
export class ProviderRelay {
  readonly #endpoints: Endpoints;
  readonly #context: Pick<ProxyContext, 'tokenCounter' | 'policy'>;
  readonly #library = httpProxy.createProxyServer({ selfHandleResponse: true, toProxy: true });
  readonly #calls = new WeakMap<IncomingMessage, UnderWay>();

  constructor(endpoints: Endpoints, context: Pick<ProxyContext, 'tokenCounter' | 'policy'>) {
    this.#endpoints = endpoints;
    this.#context = context;
    this.#library.on('proxyReq', (outgoing, request, response) => this.#follow(outgoing, request, response));
    this.#library.on('proxyRes', async (reply, request, response) => {
      const underWay = this.#calls.get(request) as UnderWay;
      try {
        const retrying = underWay.retry?.(reply.statusCode ?? 0);
        if (retrying && (await holdBack(reply, underWay, retrying))) return underWay.passed(AGAIN);
        answerWith(reply, response, underWay);
      } catch (error) {
        reply.destroy();
        underWay.failed(error);
      }
    });
  }

  /** Settles when the answer has begun, or there is none to pass on. */
  send(request: IncomingMessage, response: ServerResponse, call: ProviderCall, retry?: Retry): Promise<Outcome> {
    const { endpoint, body = Buffer.alloc(0), provider } = call;
    request.headers = headersOf(call) as IncomingHttpHeaders;
    request.url = call.url;
    const options = {
      target: `${endpoint.secure ? 'https' : 'http'}://${formatAuthority(endpoint.target)}`,
      agent: this.#endpoints.agentFor(endpoint),
      buffer: Object.assign(new Stream(), { pipe: (outgoing: Writable) => writeInPieces(outgoing, body) }),
    };
    return new Promise((passed, failed) => {
      const meter = new Meter(provider.shape, body.length);
      this.#calls.set(request, { call, meter, retry, isAnswered: false, passed, failed });
      this.#library.web(request, response, options, failed);
    });
  }

  /** The library does not end one side when the other breaks off. */
  #follow(outgoing: ClientRequest, request: IncomingMessage, response: ServerResponse): void {
    const underWay = this.#calls.get(request) as UnderWay;
    const { meter, call } = underWay;
    const { name, model } = call.provider;
    outgoing.once('close', () => {
      if (underWay.isAnswered) return;
      underWay.counted?.settle(meter.finish(false));
      underWay.failed(new Error('no answer'));
    });
    if (response.destroyed) return void outgoing.destroy();
    response.once('close', () => response.writableFinished || outgoing.destroy());
    if (model === undefined) return;
    whenReached(outgoing, () => {
      underWay.counted = this.#context.tokenCounter.open(
        name,
        model,
        () => meter.soFar(),
        this.#context.policy().tokensPerDay,
      );
    });
  }
}

/** The provider then decrypts one piece while the next is encrypted. */
function writeInPieces(outgoing: Writable, body: Buffer): void {
  if (body.length <= PIECE_BYTES) outgoing.end(body);
  else
    outgoing.write(
      body.subarray(0, PIECE_BYTES),
      (error) => error || writeInPieces(outgoing, body.subarray(PIECE_BYTES)),
    );
}

/** Keeps a refusal from the client until it is known whether there is another key. */
async function holdBack(reply: IncomingMessage, underWay: UnderWay, retrying: Promise<boolean>): Promise<boolean> {
  underWay.isAnswered = true;
  underWay.counted?.settle(undefined);
  underWay.counted = undefined;
  reply.on('error', () => {});
  const isRetried = await retrying;
  if (isRetried) reply.resume();
  return isRetried;
}

function answerWith(reply: IncomingMessage, response: ServerResponse, underWay: UnderWay): void {
  const { call, meter, counted } = underWay;
  const status = reply.statusCode ?? 0;
  const clean = withoutSecrets({ status, headers: endToEnd(reply.headers), body: reply }, call);
  passBack(clean, response);
  underWay.isAnswered = true;
  underWay.passed();
  // A provider does not charge for an error.
  if (!counted || status >= 300) return counted?.settle(undefined);
  const { body } = clean;
  meter.begin(reply.headers['content-type'] ?? '', reply.headers);
  body.on('data', (chunk) => {
    meter.feed(chunk);
    counted.advance();
  });
  body.once('close', () => counted.settle(meter.finish(body.readableEnded)));
}

/** A server whose certificate is refused gets nothing of the request. */
function whenReached({ socket }: ClientRequest, then: () => void): void {
  if (socket instanceof TLSSocket && !socket.authorized) socket.once('secureConnect', then);
  else then();
}
