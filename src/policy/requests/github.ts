import { decideEndpoint, type Grant, refuseModelOnly } from '../egress.ts';
import { type Access, checkRepository, GITHUB_TOKEN, type GitHubPolicy } from '../github/access.ts';
import type { GitRequest } from '../github/git.ts';
import { decideGraphql } from '../github/graphql.ts';
import { checkPush, type Push } from '../github/push.ts';
import { checkRest, isRead } from '../github/rest.ts';
import { checkSubjects, type Subject } from '../github/subjects.ts';
import { parseAuthority, type Target } from '../hosts.ts';
import type { EgressPolicy } from '../rules.ts';
import { type Refusal, refuse, type Verdict } from '../verdict.ts';

// Requests of git and gh, to which the proxy may add the GitHub token.

export interface GitHubRules {
  egress: EgressPolicy;
  github: GitHubPolicy;
  secrets: Record<string, string>;
}

/** A read that may not have the token still goes, without it. `withheld` then says why. */
export type TokenVerdict = Verdict<{ withheld?: Refusal }>;

/** gh sends everything to its socket, even the downloads that the API redirects it to. Only `Host` says where to. */
export function decideGh(request: { hostHeader: string | undefined; url: string }): Verdict<{ host: string }> {
  const { host, port = 443 } = parseAuthority(request.hostHeader ?? '') ?? {};
  if (host !== undefined && port === 443 && request.url.startsWith('/')) return { allowed: true, rule: 'gh', host };
  return refuse('bad-host', "gh's socket serves only HTTPS hosts on port 443");
}

/** `operation` is that of a Git LFS batch, if it could be read. */
export function decideGit(
  { git, operation }: { git: GitRequest; operation: 'download' | 'upload' | undefined },
  rules: GitHubRules,
): TokenVerdict {
  if (git.body === 'batch' && !operation) return refuse('bad-request', 'it is not a Git LFS request that lea can read');
  const need = operation === 'upload' ? 'write' : git.need;
  return tokenVerdict(git.repository, checkRepository(git.repository, need, accessOf(rules)), need === 'read');
}

export function decidePush({ repository, push }: { repository: string; push: Push }, rules: GitHubRules): Verdict {
  const refusal =
    checkRepository(repository, 'write', accessOf(rules)) ?? checkPush(push, rules.github.protectedBranches);
  return refusal ?? { allowed: true, rule: repository };
}

export function decideRest({ method, url }: { method: string; url: string }, rules: GitHubRules): TokenVerdict {
  return tokenVerdict('rest', checkRest(method, url, accessOf(rules)), isRead(method));
}

export function decideGraphqlCall(
  { body }: { body: string },
  rules: GitHubRules,
): Verdict<{ body: string; subjects: Subject[] }> {
  return decideGraphql(body, accessOf(rules));
}

/** A GraphQL call's opaque ids, with GitHub's answer on which repositories they belong to. */
export function decideSubjects(
  { subjects, answer }: { subjects: Subject[]; answer: unknown },
  rules: GitHubRules,
): Verdict {
  return checkSubjects(subjects, answer, accessOf(rules)) ?? { allowed: true, rule: 'graphql' };
}

/** Whether the token may travel to one of GitHub's hosts at all. */
export function decideGitHubHost(
  { target }: { target: Target },
  { egress }: GitHubRules,
): Verdict<Pick<Grant, 'reach'>> {
  return egress.modelOnly ? refuseModelOnly() : decideEndpoint(target, true, egress);
}

function tokenVerdict(rule: string, withheld: Refusal | undefined, isReading: boolean): TokenVerdict {
  if (!withheld) return { allowed: true, rule };
  return isReading ? { allowed: true, rule, withheld } : withheld;
}

function accessOf({ github, secrets }: GitHubRules): Access {
  return { ...github, signedIn: Object.hasOwn(secrets, GITHUB_TOKEN) };
}
