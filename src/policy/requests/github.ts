import { decideEgress, decideEndpoint, refuseModelOnly } from '../egress.ts';
import { type Access, checkRepository, checkSignedIn, GITHUB, GITHUB_TOKEN } from '../github/access.ts';
import { type GitRequest, parseGitRequest } from '../github/git.ts';
import { decideGraphql } from '../github/graphql.ts';
import { checkPush, FLUSH, rejectionReport } from '../github/push.ts';
import { checkRest } from '../github/rest.ts';
import { checkSubjects, questionAbout } from '../github/subjects.ts';
import type { Target } from '../hosts.ts';
import { isRead } from '../request-rules.ts';
import { type Refusal, refuse } from '../verdict.ts';
import { credentialsInHeaders, credentialsInQuery, isPlaceholder, refuseCredential } from './credentials.ts';
import { decideHost } from './host.ts';
import { LFS_BATCH, parseBatch } from './reading-posts.ts';
import {
  type Decision,
  type Facts,
  isPassage,
  isRefusal,
  type Passage,
  type Request,
  type RequestRules,
  TOO_LARGE,
} from './request.ts';
import { keyedHeaders } from './routes.ts';

// Requests of git and gh, to which the proxy may add the GitHub token.

const MAX_API_BODY_BYTES = 1024 * 1024;
const EMPTY = Buffer.alloc(0);

export function isGitHub({ host, port }: Target): boolean {
  return port === 443 && (host === GITHUB.web || host === GITHUB.api);
}

export function isForGitHub({ target, secure, method, url, isWebSocket }: Request): boolean {
  if (!secure || isWebSocket || !isGitHub(target)) return false;
  return target.host === GITHUB.api || parseGitRequest(method, url) !== undefined;
}

/** A request that may not have the token can still go without it, as one to any other host would. */
export function decideGitHub(request: Request, rules: RequestRules, facts: Facts): Decision {
  const keyed = decideWithToken(request, rules, facts);
  if (!isRefusal(keyed) || !['repository', 'github-api'].includes(keyed.code)) return keyed;
  const bare = decideHost(request, rules, facts);
  const bringsOwn = credentialsInHeaders(request.headers).some((credential) => !isPlaceholder(credential));
  if (bringsOwn) return bare;
  if (isPassage(bare) && mayLogIn(request, rules)) return bare;
  // git shows the reason only for the first request of a push.
  if (request.url.endsWith('=git-receive-pack')) return keyed;
  if (isPassage(bare)) return { ...bare, withheld: keyed };
  const isTokenTheWay = keyed.fix !== undefined || Object.hasOwn(rules.secrets, GITHUB_TOKEN);
  return isRefusal(bare) && !isRead(request.method) && isTokenTheWay ? keyed : bare;
}

/** git sends its own credential only after a 401, which must then reach it. */
function mayLogIn({ target }: Request, { egress, admitted }: RequestRules): boolean {
  const host = decideEgress(target, egress);
  const bringsToken = Object.values(admitted).some((name) => /^(GH|GITHUB)_TOKEN$/.test(name));
  return bringsToken || (host.allowed && host.access === 'open');
}

function decideWithToken(request: Request, rules: RequestRules, facts: Facts): Decision {
  const { target, method, url } = request;
  const verdict = rules.egress.modelOnly ? refuseModelOnly() : decideEndpoint(target, true, rules.egress);
  if (!verdict.allowed) return verdict;
  const token = rules.secrets[GITHUB_TOKEN] ?? '';
  const login = Buffer.from(`x-access-token:${token}`).toString('base64');
  const git = target.host === GITHUB.web ? parseGitRequest(method, url) : undefined;
  const passage: Passage = {
    allowed: true,
    rule: 'rest',
    endpoint: { target, secure: true, reach: verdict.reach },
    method,
    url,
    headers: keyedHeaders(request.headers, { authorization: git ? `Basic ${login}` : `Bearer ${token}` }),
    secrets: [token, login],
  };
  const access = { ...rules.github, signedIn: Object.hasOwn(rules.secrets, GITHUB_TOKEN) };
  if (git) return decideGit(git, { ...passage, rule: git.repository, url: git.url }, access, facts);
  return method === 'POST' && url === '/graphql'
    ? decideGraphqlCall(passage, access, facts)
    : decideRest(passage, access, facts);
}

function decideGit({ repository, need, body }: GitRequest, passage: Passage, access: Access, facts: Facts): Decision {
  const refusal = checkRepository(repository, need, access);
  if (refusal && body !== 'batch') return refusal;
  if (body === 'push') {
    const { push } = facts;
    if (!push) return { needs: 'push' };
    if ('code' in push) return push;
    const rejection = checkPush(push, access.protectedBranches);
    if (rejection) return { ...rejection, report: rejectionReport(push, rejection) };
    // Ahead of a large push, git tries its login with one that has no commands.
    return push.refs.length === 0 ? { ...passage, body: Buffer.from(FLUSH) } : passage;
  }
  if (body !== 'batch') return isRead(passage.method) ? { ...passage, body: EMPTY } : passage;
  if (!facts.body) return { needs: 'body', most: LFS_BATCH.mostBytes };
  const batch = facts.body === TOO_LARGE ? undefined : parseBatch(facts.body);
  if (!batch) return refuse('bad-request', 'it is not a Git LFS request that lea can read');
  return (
    checkRepository(repository, batch.operation === 'upload' ? 'write' : 'read', access) ?? {
      ...passage,
      body: Buffer.from(JSON.stringify(batch)),
      source: { ...LFS_BATCH.source, opens: true },
    }
  );
}

function decideRest(passage: Passage, access: Access, { body }: Facts): Decision {
  const { method, url } = passage;
  const [stray] = credentialsInQuery(url);
  const refusal = checkRest(method, url, access) ?? (stray && refuseCredential(passage.endpoint, stray));
  if (refusal) return refusal;
  if (!isRead(method)) return body ? (checkSize(body) ?? passage) : { needs: 'body', most: MAX_API_BODY_BYTES };
  const [repository, rest] = /^\/repos\/[^/]+\/[^/?]+(?=(.*))/s.exec(url) ?? [];
  // A read could otherwise carry parameters that its URL does not show.
  if (!repository) return { ...passage, body: EMPTY };
  return {
    ...passage,
    body: EMPTY,
    source: { opens: true, ...(/^\/(contents|readme)\b/.test(rest ?? '') && { body: { kind: 'contents' } }) },
    // The next page of a list is named by the repository's number, which the rules cannot judge.
    mendHeader: (name, value) => (name === 'link' ? value.replace(/\/repositories\/\d+/g, () => repository) : value),
  };
}

function decideGraphqlCall(passage: Passage, access: Access, { body, answer }: Facts): Decision {
  const refusal = checkSignedIn(access) ?? (body && checkSize(body));
  if (refusal) return refusal;
  if (!body) return { needs: 'body', most: MAX_API_BODY_BYTES };
  const verdict = decideGraphql(body.toString(), access);
  if (!verdict.allowed) return verdict;
  const { subjects, rule } = verdict;
  const headers = { ...passage.headers, 'content-type': 'application/json' };
  if (subjects.length > 0 && !answer) {
    const own = { authorization: passage.headers.authorization, 'content-type': 'application/json' };
    return { needs: 'answer', call: { ...passage, headers: own, body: Buffer.from(questionAbout(subjects)) } };
  }
  return (
    checkSubjects(subjects, answer?.value, access) ?? { ...passage, rule, headers, body: Buffer.from(verdict.body) }
  );
}

function checkSize(body: Facts['body']): Refusal | undefined {
  return body === TOO_LARGE ? refuse('bad-request', 'its body is too large') : undefined;
}
