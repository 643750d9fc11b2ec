import { isRead } from '../../policy/github/rest.ts';
import { questionAbout } from '../../policy/github/subjects.ts';
import { refuse } from '../../policy/verdict.ts';
import { readBody } from '../http.ts';
import type { Exchange } from './exchange.ts';

const MAX_BODY_BYTES = 1024 * 1024;

export async function serveApi(exchange: Exchange, url: string): Promise<void> {
  const { method = '' } = exchange.request;
  const body = await readBody(exchange.request, MAX_BODY_BYTES);
  if (!body) return exchange.turnAway(refuse('bad-request', 'its body is too large'));
  if (method === 'POST' && url === '/graphql') return serveGraphql(exchange, body);
  // A read could otherwise carry parameters that its URL does not show.
  exchange.replaceBody(isRead(method) ? '' : body);
  return exchange.conclude(url, exchange.decide({ kind: 'rest', method, url }));
}

/** GitHub answers no GraphQL without a token, so there is nothing between adding it and refusing. */
async function serveGraphql(exchange: Exchange, body: Buffer): Promise<void> {
  const verdict = exchange.decide({ kind: 'graphql', body: body.toString() });
  if (!verdict.allowed) return exchange.turnAway(verdict);
  const { subjects } = verdict;
  if (subjects.length > 0) {
    const answer = await exchange.askGitHub(questionAbout(subjects));
    const owned = exchange.decide({ kind: 'subjects', subjects, answer });
    if (!owned.allowed) return exchange.turnAway(owned);
  }
  exchange.request.headers['content-type'] = 'application/json';
  exchange.replaceBody(verdict.body);
  exchange.sendWithToken('/graphql', verdict.rule);
}
