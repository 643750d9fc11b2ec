import type { IncomingMessage, ServerResponse } from 'node:http';
import { GITHUB } from '../../policy/github/access.ts';
import { parseGitRequest } from '../../policy/github/git.ts';
import { decideRequest } from '../../policy/requests/decide.ts';
import { turnAway } from '../admit.ts';
import type { ProxyContext } from '../context.ts';
import type { KeyedRelay } from '../forwarder/relay.ts';
import { answer } from '../http.ts';
import type { PlainRequest } from '../plain.ts';
import { serveApi } from './api.ts';
import { Exchange } from './exchange.ts';
import { serveGit } from './git.ts';

/** git and gh speak plain HTTP as far as the proxy, so that it can judge each request. It goes on over TLS. */
export class GitHubGateway {
  readonly #context: ProxyContext;
  readonly #relay: KeyedRelay;

  constructor(context: ProxyContext, relay: KeyedRelay) {
    this.#context = context;
    this.#relay = relay;
  }

  /** Takes git's requests for http://github.com, and tells whether this was one. */
  takeGit(request: IncomingMessage, response: ServerResponse, { target, path }: PlainRequest): boolean {
    const git = target?.host === GITHUB.web && target.port === 80 && parseGitRequest(request.method ?? '', path);
    if (!git) return false;
    serveGit(new Exchange(this.#context, this.#relay, request, response, GITHUB.web), git).catch(() =>
      response.destroy(),
    );
    return true;
  }

  takeGh(request: IncomingMessage, response: ServerResponse): void {
    const { url = '', headers } = request;
    const verdict = decideRequest({ kind: 'gh', hostHeader: headers.host, url }, this.#context.policy());
    if (!verdict.allowed) return void answer(response, turnAway(this.#context, 'http', undefined, verdict));
    const { host } = verdict;
    const exchange = new Exchange(this.#context, this.#relay, request, response, host);
    (host === GITHUB.api ? serveApi(exchange, url) : exchange.sendWithoutToken(url)).catch(() => response.destroy());
  }
}
