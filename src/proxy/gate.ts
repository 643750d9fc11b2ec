import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex, Readable } from 'node:stream';
import { parseJson } from '../policy/api/json.ts';
import { GITHUB } from '../policy/github/access.ts';
import { formatAuthority } from '../policy/hosts.ts';
import { decideRequest } from '../policy/requests/decide.ts';
import {
  type Facts,
  isRefusal,
  type MissingFact,
  type Passage,
  type Request,
  type RequestRefusal,
  TOO_LARGE,
  withoutBodyHeaders,
} from '../policy/requests/request.ts';
import { type Wording, wordingOf } from '../policy/requests/wording.ts';
import { explainRefusal, type RefusalCode, refuse } from '../policy/verdict.ts';
import { Accounts } from './accounts.ts';
import type { ProxyContext } from './context.ts';
import { Endpoints, type Reply } from './endpoints.ts';
import { type Arrival, HeldBodies } from './held-bodies.ts';
import { type Answer, answer, answerAndClose, hasGone, type Incoming, type Outgoing } from './http.ts';
import { AGAIN, KeyRenewal, type Outcome, type Retry } from './key-renewal.ts';
import { type ProviderCall, ProviderRelay } from './provider-relay.ts';
import { certificateFault, explainFailure, Refused } from './reach.ts';
import { passBack, relayWebSocket, withoutSecrets, withText } from './relay.ts';
import { Renewals } from './renewals.ts';
import { TaskLogins } from './task-logins.ts';

const STATUSES: Partial<Record<RefusalCode, number>> = { 'bad-request': 400, rate: 503 };
/** The agent then deletes its copy of the login, and the vendor hears nothing. */
const LOGGED_OUT: Answer = { status: 200, text: 'OK', body: { type: 'application/json', content: '{}' } };

/** One request, with what has been found out about it. */
interface Exchange extends Arrival {
  facts: Facts;
  wording: Wording;
  /** In place of `incoming`, once some of that has been read and unzipped. */
  rest?: Readable;
  /** It has been sent once, with a key that was refused. */
  isRetry?: boolean;
}

interface Hooks {
  onConnected(): void;
  retry: Retry | undefined;
}

/** Every HTTP request passes here: it is decided, recorded, and then refused or relayed. */
export class Gate {
  readonly #context: ProxyContext;
  readonly #endpoints: Endpoints;
  readonly #providers: ProviderRelay;
  readonly #accounts: Accounts;
  readonly #renewals: Renewals;
  readonly #taskLogins: TaskLogins;
  readonly #bodies: HeldBodies;
  readonly #keys: KeyRenewal;

  constructor(context: ProxyContext) {
    this.#context = context;
    this.#endpoints = new Endpoints(context);
    this.#providers = new ProviderRelay(this.#endpoints, context);
    this.#accounts = new Accounts(context, this.#endpoints);
    this.#renewals = new Renewals(context, this.#endpoints);
    this.#taskLogins = new TaskLogins(context);
    this.#keys = new KeyRenewal(context);
    this.#bodies = new HeldBodies(context.limits.heldBytes);
  }

  async serve(request: Request, incoming: Incoming, response: Outgoing): Promise<void> {
    const exchange = this.#begin(request, incoming, response);
    const own = await this.#pass(exchange, (passage, onConnected) => {
      const retry = exchange.isRetry ? undefined : this.#keys.retryFor(request);
      if (!passage.provider) return this.#relay(exchange, passage, response, { onConnected, retry });
      onConnected();
      const call = passage as ProviderCall;
      return this.#providers.send(incoming as IncomingMessage, response as ServerResponse, call, retry);
    });
    if (!own) return;
    // git takes an early success for the end of the exchange.
    if (own.status === 200 && !incoming.complete) await once(incoming.unpipe().resume(), 'end');
    // Any of the server's that were set before its answer failed.
    for (const name of response.getHeaderNames()) response.removeHeader(name);
    answer(incoming, response, own);
  }

  async serveWebSocket(request: Request, incoming: Incoming, client: Duplex): Promise<void> {
    const exchange = this.#begin(request, incoming, client);
    const own = await this.#pass(exchange, (passage, onConnected) =>
      relayWebSocket(this.#endpoints, passage, client, onConnected),
    );
    if (own) answerAndClose(client, own);
  }

  #begin(request: Request, incoming: Incoming, client: Exchange['client']): Exchange {
    const { handouts, tokenCounter, policy } = this.#context;
    const facts = { handouts, spentToday: () => tokenCounter.spentToday(), now: () => new Date() };
    return { request, incoming, client, facts, wording: wordingOf(request, policy()) };
  }

  /** Gives the proxy's own answer, if the server's is not passed on. */
  async #pass(
    exchange: Exchange,
    relay: (passage: Passage, onConnected: () => void) => Promise<unknown>,
  ): Promise<Answer | undefined> {
    const { request, facts, wording, client } = exchange;
    const { record, connections, policy } = this.#context;
    const verdict = await this.#decide(exchange).catch((error): RequestRefusal => {
      if (error instanceof Refused) return error.refusal;
      throw error;
    });
    if (!verdict.allowed) return this.#refuse(exchange, verdict);
    if (hasGone(client)) return undefined;
    // Not before its address has passed too.
    let isRecorded = false;
    const recordPassage = () => {
      if (!isRecorded) record(wording.attempt, { allowed: true, rule: verdict.rule });
      isRecorded = true;
    };
    // A body is not judged twice, and a call that is under way is not cut by the budget that it spends.
    const { body: _judged, ...known } = facts;
    connections.keepWhile(client, () => {
      const now = decideRequest(request, policy(), known);
      return !isRefusal(now) && (!('endpoint' in now) || now.endpoint.reach === verdict.endpoint.reach);
    });
    try {
      if ((await relay(verdict, recordPassage)) !== AGAIN) return undefined;
      exchange.isRetry = true;
      return await this.#pass(exchange, relay);
    } catch (error) {
      if (error instanceof Refused) return this.#refuse(exchange, error.refusal);
      recordPassage();
      // The client, which would have said so itself, often shows only the status.
      const fault = certificateFault(error);
      if (fault) record(wording.attempt, refuse('certificate', fault));
      return answerOf(wording, 502, explainFailure(formatAuthority(verdict.endpoint.target), error));
    }
  }

  /** By the policy of the moment, so that a request which was slow to arrive meets the rules as it leaves. */
  async #decide(exchange: Exchange): Promise<Passage | RequestRefusal> {
    const { request, facts } = exchange;
    const { policy, unlisted } = this.#context;
    const decide = () => decideRequest(request, policy(), facts);
    for (let mayAsk = policy().egress.asks; ; ) {
      const decision = decide();
      if ('needs' in decision) await this.#findOut(decision, exchange);
      else if (decision.allowed) return withReadBody(decision, facts);
      else if (!mayAsk) return decision;
      else {
        const refusal = await unlisted.settle(decision, decide, () => hasGone(exchange.client));
        if (refusal) return refusal;
        mayAsk = false;
      }
    }
  }

  async #findOut(need: MissingFact, exchange: Exchange): Promise<void> {
    const { facts } = exchange;
    switch (need.needs) {
      case 'body':
        facts.body = await this.#bodies.readWhole(exchange, need.most);
        return;
      case 'push':
        ({ push: facts.push, rest: exchange.rest } = await this.#bodies.readPush(exchange));
        return;
      case 'answer':
        facts.answer = { value: (await this.#endpoints.ask(need.call))?.value };
        return;
      case 'account':
        facts.account = await this.#accounts.identify(need.vendor, need.token);
    }
  }

  async #relay(
    exchange: Exchange,
    passage: Passage,
    response: Outgoing,
    { onConnected, retry }: Hooks,
  ): Promise<Outcome> {
    const { request, incoming, rest } = exchange;
    if (this.#taskLogins.endsCopy(passage)) {
      onConnected();
      return void answer(incoming, response, LOGGED_OUT);
    }
    const stream = request.hasBody && !passage.body ? (rest ?? incoming) : undefined;
    const headers = rest ? withoutBodyHeaders(passage.headers) : { ...passage.headers };
    // The answer is to be read, so it must come in an encoding that the proxy knows.
    if (passage.source?.body) headers['accept-encoding'] = 'gzip';
    const leaving = new AbortController();
    response.once('close', () => (response.writableEnded && incoming.complete) || leaving.abort());
    if (stream) stream.on('error', () => response.destroy());
    else incoming.unpipe().resume();
    // A secret cannot be masked in trailers that are passed on as they come.
    const http2 = incoming.httpVersionMajor === 2 && !passage.secrets;
    const call = { ...passage, headers };
    const sending = { stream, http2, signal: leaving.signal, onConnected };
    const reply = await (passage.renewal
      ? this.#renewals.send(call, passage.renewal, sending)
      : this.#endpoints.send(call, sending));
    try {
      // A body that was streamed is gone, so only the client can send it again.
      if ((await retry?.(reply.status)) && !stream) {
        reply.body.on('error', () => {}).resume();
        return AGAIN;
      }
      const withheld = this.#explainWithheld(exchange, passage, reply);
      if (withheld) {
        reply.body.on('error', () => {}).resume();
        answer(incoming, response, withheld);
      } else passBack(await this.#takeHandouts(withoutSecrets(reply, passage), passage), response);
      return undefined;
    } catch (error) {
      reply.body.on('error', () => {}).destroy();
      throw error;
    }
  }

  /** Before the client has the answer, since its next request may come at once. */
  async #takeHandouts(original: Reply, passage: Passage): Promise<Reply> {
    const { handouts } = this.#context;
    const { source } = passage;
    if (source) handouts.takeHeaders(passage, source, original.headers);
    if (!source?.body || original.status !== 200) return original;
    const { reply, text } = await withText(original);
    if (source.body.kind === 'login') {
      const tokens = Object(parseJson(text));
      this.#taskLogins.note(passage, tokens);
      // So that the user can be asked about the account before the agent first needs it.
      const token = tokens.access_token;
      if (typeof token === 'string') await this.#accounts.identify(source.body.vendor, token);
    } else if (source.body.kind !== 'contents' || /^application\/json\b/.test(String(reply.headers['content-type']))) {
      handouts.takeBody(source, text);
    }
    return reply;
  }

  /** If GitHub wants a login for a request, the client hears why the token was not added. */
  #explainWithheld(exchange: Exchange, { withheld, endpoint }: Passage, { status }: Reply): Answer | undefined {
    if (withheld && status === 401) return this.#refuse(exchange, withheld);
    // The API says that a private repository does not exist. So may a public one of a file, so the status stays.
    if (!withheld || status !== 404 || endpoint.target.host !== GITHUB.api) return undefined;
    return answerOf(exchange.wording, 404, `Not Found. ${explainRefusal('to add the token', withheld)}`);
  }

  #refuse({ wording }: Exchange, refusal: RequestRefusal): Answer {
    const { code, report, status = STATUSES[code] ?? 403 } = refusal;
    this.#context.record(wording.attempt, refusal);
    if (report)
      return { status: 200, text: 'OK', body: { type: 'application/x-git-receive-pack-result', content: report } };
    return answerOf(wording, status, explainRefusal(wording.subject(refusal), refusal));
  }
}

function answerOf({ errorBody }: Wording, status: number, text: string): Answer {
  const error = errorBody(status, text);
  return { status, text, body: error && { type: 'application/json', content: JSON.stringify(error) } };
}

/** A body that was read for one verdict is no longer in the client's stream for another. */
function withReadBody(passage: Passage, { body }: Facts): Passage | RequestRefusal {
  if (passage.body || !body) return passage;
  return body === TOO_LARGE ? refuse('bad-request', 'its body is too large') : { ...passage, body };
}
