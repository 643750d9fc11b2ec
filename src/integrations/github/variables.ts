import type { Environment } from '../../policy/environment.ts';
import { GITHUB, GITHUB_TOKEN } from '../../policy/github/access.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { ProxyPolicy } from '../../protocol/policy.ts';
import type { GitSetting } from './git-files.ts';

/** Leads git and gh to the proxy, even before a login, so that one reaches a run that is under way. */
export function githubVariables(policy: ProxyPolicy, admitted: Environment): Environment {
  // The proxy would drop a token that the user has chosen to pass in.
  const bringsToken = !(GITHUB_TOKEN in policy.secrets) && ('GH_TOKEN' in admitted || 'GITHUB_TOKEN' in admitted);
  const settings = bringsToken ? [] : rewrites(policy);
  const first = Number.parseInt(admitted.GIT_CONFIG_COUNT ?? '', 10) || 0;
  return {
    ...(!bringsToken && { GH_CONFIG_DIR: INSIDE.ghSettings }),
    GIT_CONFIG_COUNT: String(first + settings.length),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${first + index}`, key],
        [`GIT_CONFIG_VALUE_${first + index}`, value],
      ]),
    ),
  };
}

/** The host's name stays in the URL, since gh knows a remote by it. */
function rewrites({ egress }: ProxyPolicy): GitSetting[] {
  const { web } = GITHUB;
  const overSsh = egress.gitSsh.some(({ host }) => host === web) ? [] : [`git@${web}:`, `ssh://git@${web}/`];
  return [`https://${web}/`, ...overSsh].map((start) => [`url.http://${web}/.insteadOf`, start]);
}
