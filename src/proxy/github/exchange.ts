import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { GITHUB, GITHUB_TOKEN } from '../../policy/github/access.ts';
import { decideRequest, type RequestKind, type RequestOf, type VerdictOn } from '../../policy/requests/decide.ts';
import type { TokenVerdict } from '../../policy/requests/github.ts';
import { explainRefusal, type Refusal } from '../../policy/verdict.ts';
import type { ProxyContext } from '../context.ts';
import type { KeyedRelay } from '../forwarder/relay.ts';
import { explainFailure, Refused } from '../reach.ts';
import { relayAnonymously } from './anonymous.ts';

const HTTPS = 443;

/** One request of git's or gh's, and the three ways that it can end: with the token, without it, or refused. */
export class Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly #context: ProxyContext;
  readonly #relay: KeyedRelay;
  readonly #target: { host: string; port: number };
  #body: Readable | undefined;

  constructor(
    context: ProxyContext,
    relay: KeyedRelay,
    request: IncomingMessage,
    response: ServerResponse,
    host: string,
  ) {
    this.request = request;
    this.response = response;
    this.#context = context;
    this.#relay = relay;
    this.#target = { host, port: HTTPS };
  }

  /** By the policy as it is now, so that a request which was slow to arrive meets the rules of the moment that it leaves. */
  decide<Kind extends RequestKind>(request: RequestOf<Kind>): VerdictOn<Kind> {
    return decideRequest(request, this.#context.policy());
  }

  /** Ends the exchange as a verdict says. */
  async conclude(url: string, verdict: TokenVerdict): Promise<void> {
    if (!verdict.allowed) this.turnAway(verdict);
    else if (verdict.withheld) await this.sendWithoutToken(url, verdict.withheld);
    else this.sendWithToken(url, verdict.rule);
  }

  /** Has the body that was judged go out in place of the client's. */
  replaceBody(body: string | Buffer | Readable): void {
    const { headers } = this.request;
    for (const name of ['content-encoding', 'content-length', 'transfer-encoding']) delete headers[name];
    if (body instanceof Readable) headers['transfer-encoding'] = 'chunked';
    else headers['content-length'] = String(Buffer.byteLength(body));
    this.#body = body instanceof Readable ? body : Readable.from([Buffer.from(body)]);
  }

  sendWithToken(url: string, rule: string): void {
    const { secrets } = this.#context.policy();
    const { host } = this.#target;
    const verdict = this.#mayReach();
    if (!verdict.allowed) {
      this.turnAway(verdict);
      return;
    }
    const token = secrets[GITHUB_TOKEN] ?? '';
    const login = Buffer.from(`x-access-token:${token}`).toString('base64');
    this.#context.record(this.#attempt(), { allowed: true, rule });
    this.#relay.send(this.request, this.response, {
      endpoint: { target: this.#target, grant: verdict, secure: true },
      baseUrl: `https://${host}`,
      url,
      headers: { authorization: host === GITHUB.api ? `Bearer ${token}` : `Basic ${login}` },
      secrets: [token, login],
      body: this.#body,
      // The next page of a list is named by the repository's number, which the rules cannot judge.
      mendHeader: (name, value) =>
        name === 'link'
          ? value.replace(/\/repositories\/\d+/g, (path) => /^\/repos\/[^/]+\/[^/?]+/.exec(url)?.[0] ?? path)
          : value,
      fail: (error) =>
        error instanceof Refused ? this.turnAway(error.refusal) : this.#say(502, explainFailure(host, error)),
    });
  }

  /** Puts a GraphQL query of the proxy's own. Undefined if there is no answer. */
  async askGitHub(query: string): Promise<unknown> {
    const grant = this.#mayReach();
    if (!grant.allowed) return undefined;
    const headers = { authorization: `Bearer ${this.#context.policy().secrets[GITHUB_TOKEN]}`, 'user-agent': 'lea' };
    return this.#relay
      .postJson({ target: this.#target, grant, secure: true }, '/graphql', headers, query)
      .catch(() => undefined);
  }

  /** If GitHub wants a login for it, the client hears why the token was `withheld`. */
  sendWithoutToken(url: string, withheld?: Refusal): Promise<void> {
    return relayAnonymously(this.#context, this.request, this.response, {
      target: this.#target,
      url,
      body: this.#body,
      fail: ({ status, text }) => this.#say(status, text),
      replaces: (status) => {
        // The API says that a private repository does not exist. So may a public one of a file, so the status stays.
        const isHidden = status === 404 && this.#target.host === GITHUB.api;
        if (!withheld || !(status === 401 || isHidden)) return false;
        if (isHidden) this.#say(404, `Not Found. ${explainRefusal('to add the token', withheld)}`);
        else this.turnAway(withheld);
        return true;
      },
    });
  }

  /** `report` is the refusal in git's own protocol. */
  turnAway(refusal: Refusal, report?: Buffer): void {
    this.#context.record(this.#attempt(), refusal);
    if (report) this.response.writeHead(200, { 'content-type': 'application/x-git-receive-pack-result' }).end(report);
    else this.#say(403, explainRefusal(`a call to ${this.#target.host}`, refusal));
  }

  #mayReach() {
    return this.decide({ kind: 'github-host', target: this.#target });
  }

  #attempt() {
    return { type: 'github', action: this.request.method ?? '', ...this.#target };
  }

  /** git shows plain text; gh and Git LFS show the message of a JSON body. */
  #say(status: number, message: string): void {
    const isGit = this.#target.host === GITHUB.web && !this.request.url?.includes('/info/lfs/');
    this.response
      .writeHead(status, { 'content-type': isGit ? 'text/plain' : 'application/json' })
      .end(isGit ? `${message}\n` : JSON.stringify({ message }));
  }
}
