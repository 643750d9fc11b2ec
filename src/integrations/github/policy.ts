import { loadSettings } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import { GITHUB_TOKEN, type GitHubPolicy, parseListed } from '../../policy/github/access.ts';
import type { ProxyPolicy } from '../../protocol/policy.ts';
import type { SandboxRecord } from '../../sandbox/record.ts';
import { SecretStore } from '../../secrets/store.ts';
import { confirmedOrigin } from './origin.ts';

type Launch = Pick<SandboxRecord, 'overrides' | 'place'>;

/** A sandbox's GitHub rules, as the settings and the user's answer give them now. */
export function currentGitHub(paths: Paths, { overrides, place }: Launch): GitHubPolicy {
  const { repositories, protectedBranches } = loadSettings(paths, overrides, place).settings.github;
  const origin = confirmedOrigin(paths, place);
  return { repositories: repositories.flatMap((entry) => parseListed(entry, origin) ?? []), protectedBranches };
}

/** Brings a policy's GitHub rules and token up to date. */
export function withGitHub<Rest extends Pick<ProxyPolicy, 'secrets'>>(
  paths: Paths,
  launch: Launch,
  policy: Rest,
): Rest & Pick<ProxyPolicy, 'github'> {
  const { [GITHUB_TOKEN]: _earlier, ...secrets } = policy.secrets;
  const token = new SecretStore(paths.state).read().get(GITHUB_TOKEN);
  return {
    ...policy,
    github: currentGitHub(paths, launch),
    secrets: { ...secrets, ...(token !== undefined && { [GITHUB_TOKEN]: token }) },
  };
}
