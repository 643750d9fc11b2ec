import type { Environment } from '../../policy/environment.ts';
import { GITHUB, GITHUB_TOKEN } from '../../policy/github/access.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { ProxyPolicy } from '../../protocol/policy.ts';
import type { GitSetting } from './git-files.ts';

/** Readies git and gh even before a login, so that one reaches a run that is under way. */
export function githubVariables(policy: ProxyPolicy, admitted: Environment): Environment {
  const bringsToken = !(GITHUB_TOKEN in policy.secrets) && ('GH_TOKEN' in admitted || 'GITHUB_TOKEN' in admitted);
  const settings = rewrites(policy);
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

/** The proxy can add the token only to HTTPS. */
function rewrites({ egress }: ProxyPolicy): GitSetting[] {
  const { web } = GITHUB;
  const overSsh = egress.gitSsh.some(({ host }) => host === web) ? [] : [`git@${web}:`, `ssh://git@${web}/`];
  return overSsh.map((start) => [`url.https://${web}/.insteadOf`, start]);
}
