import { Readable } from 'node:stream';
import { answerFrom, bodyOf, type Renewal, renewedBy } from '../policy/requests/renewals.ts';
import { type Call, type Headers, withoutBodyHeaders } from '../policy/requests/request.ts';
import type { ProxyContext } from './context.ts';
import type { Endpoints, Reply, Sending } from './endpoints.ts';
import { withText } from './relay.ts';
import { SharedLogin } from './shared-login.ts';

/** Every copy of the login waits for the one call. */
const DEADLINE_MS = 60_000;

/** Renews logins in concert with every other proxy, so that no refresh token is spent twice. */
export class Renewals {
  readonly #context: ProxyContext;
  readonly #endpoints: Endpoints;

  constructor(context: ProxyContext, endpoints: Endpoints) {
    this.#context = context;
    this.#endpoints = endpoints;
  }

  /** Answers with what another sandbox was given, or else spends the login's newest token. */
  async send(call: Call, renewal: Renewal, sending: Sending): Promise<Reply> {
    const askedAt = Date.now();
    const login = new SharedLogin(this.#context.files.renewals, renewal);
    const release = await login.lock(sending.signal);
    try {
      const latest = login.latest();
      const answer = latest && answerFrom(latest, renewal, { askedAt, now: Date.now() });
      if (answer) {
        login.link(latest);
        sending.onConnected?.();
        return replyOf(answer, { 'content-type': 'application/json', 'cache-control': 'no-store' });
      }
      const token = latest?.answer.refresh_token ?? renewal.token;
      // It goes on without its client, since the answer has the only live token.
      const outlasting = { ...sending, signal: AbortSignal.timeout(DEADLINE_MS) };
      const sent = await this.#endpoints.send({ ...call, body: bodyOf(renewal, token) }, outlasting);
      if (sent.status !== 200) return sent;
      const { reply, text } = await withText(sent);
      const renewed = renewedBy(text, token, Date.now());
      if (!renewed) return reply;
      login.keep(renewed);
      return replyOf(renewed.answer, withoutBodyHeaders(reply.headers));
    } finally {
      release();
    }
  }
}

function replyOf(answer: object, headers: Headers): Reply {
  const bytes = Buffer.from(JSON.stringify(answer));
  const body = Readable.from([bytes], { objectMode: false });
  return { status: 200, headers: { ...headers, 'content-length': String(bytes.length) }, body };
}
