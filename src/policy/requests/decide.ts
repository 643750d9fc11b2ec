import { decideHttp, decideHttps, decideOpening, decideTunnel } from './direct.ts';
import { decideForward, decideModelCall, type ForwardRules } from './forward.ts';
import {
  decideGh,
  decideGit,
  decideGitHubHost,
  decideGraphqlCall,
  decidePush,
  decideRest,
  decideSubjects,
  type GitHubRules,
} from './github.ts';

/** The parts of a proxy's policy that have a say. */
export type RequestRules = ForwardRules & GitHubRules;

const BY_KIND = {
  tunnel: decideTunnel,
  opening: decideOpening,
  http: decideHttp,
  https: decideHttps,
  forward: decideForward,
  'model-call': decideModelCall,
  gh: decideGh,
  git: decideGit,
  push: decidePush,
  rest: decideRest,
  graphql: decideGraphqlCall,
  subjects: decideSubjects,
  'github-host': decideGitHubHost,
};

export type RequestKind = keyof typeof BY_KIND;
export type RequestOf<Kind extends RequestKind> = { kind: Kind } & Parameters<(typeof BY_KIND)[Kind]>[0];
export type VerdictOn<Kind extends RequestKind> = ReturnType<(typeof BY_KIND)[Kind]>;

type Deciders = { [Kind in RequestKind]: (request: RequestOf<Kind>, rules: RequestRules) => VerdictOn<Kind> };

/**
 * The verdict on a request to the proxy, and its reason. A request is put again as more of it arrives, so that nothing
 * is read or dialled for one that its head already rules out:
 *
 *   CONNECT              tunnel, opening, then http for each request inside
 *   plain HTTP           http
 *   provider, service    forward, then model-call with a provider's body
 *   git                  git or push
 *   gh                   gh, then rest, or graphql and subjects
 *   on to GitHub         github-host with the token; tunnel and https without it
 */
export function decideRequest<Kind extends RequestKind>(
  request: RequestOf<Kind>,
  rules: RequestRules,
): VerdictOn<Kind> {
  const deciders: Deciders = BY_KIND;
  return deciders[request.kind as Kind](request, rules);
}
