import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { bodyOf, type Renewal, type VendorAnswer } from '../policy/requests/renewals.ts';
import type { Call, RequestRefusal } from '../policy/requests/request.ts';
import { refuse } from '../policy/verdict.ts';
import { RENEWAL_ANSWER, RENEWAL_REQUEST } from '../protocol/host-renewal.ts';
import { SharedLogin } from '../protocol/shared-login.ts';
import { oneAtATime, waitUntil } from '../system/waiting.ts';
import type { ProxyContext } from './context.ts';
import type { Endpoints, Reply, Sending } from './endpoints.ts';
import { Refused } from './reach.ts';
import { replyOf, withText } from './relay.ts';

/** An agent keeps its login after a 503, and tries again. */
const HOST_IS_AWAY: RequestRefusal = {
  ...refuse(
    'no-monitor',
    'a task on a cluster renews its login through your machine, which does not answer. The login is kept, and works again once any lea command there has reached the cluster',
  ),
  status: 503,
};

/** Renews logins in concert with every other sandbox, so that no refresh token is spent twice. */
export class Renewals {
  readonly #context: ProxyContext;
  readonly #endpoints: Endpoints;
  readonly #inTurn = oneAtATime();

  constructor(context: ProxyContext, endpoints: Endpoints) {
    this.#context = context;
    this.#endpoints = endpoints;
  }

  async send(call: Call, renewal: Renewal, sending: Sending): Promise<Reply> {
    const { renewals } = this.#context.files;
    const spend = async (token: string, signal: AbortSignal) => {
      const sent = await this.#endpoints.send({ ...call, body: bodyOf(renewal, token) }, { ...sending, signal });
      const { reply, text } = await withText(sent);
      return { status: reply.status, headers: reply.headers, text };
    };
    const answer = await (renewals === undefined
      ? this.#inTurn(() => this.#askHost(call, sending.signal))
      : new SharedLogin(renewals, renewal).renew(spend, sending.signal));
    // An answer that another sandbox or the host got has passed too.
    sending.onConnected?.();
    return replyOf(answer);
  }

  async #askHost({ endpoint, url: path, headers, body }: Call, signal: AbortSignal): Promise<VendorAnswer> {
    const { files, limits } = this.#context;
    const id = randomUUID();
    signal.throwIfAborted();
    RENEWAL_REQUEST.write(files, { id, host: endpoint.target.host, path, headers, body: String(body) });
    try {
      await waitUntil(() => signal.aborted || RENEWAL_ANSWER.read(files)?.id === id, limits.renewalMs);
      const answer = RENEWAL_ANSWER.read(files);
      if (answer?.id === id) return answer;
      throw new Refused(HOST_IS_AWAY);
    } finally {
      rmSync(files.renewalRequest, { force: true });
    }
  }
}
