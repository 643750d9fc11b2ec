import type { Place } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import type { Settings } from '../../config/schema.ts';
import { LeaError } from '../../errors.ts';
import { GITHUB_TOKEN, type GitHubPolicy, parseListed } from '../../policy/github/access.ts';
import { isYes } from '../../policy/text.ts';
import { SecretStore } from '../../secrets/store.ts';
import type { Integration } from '../integrations.ts';
import { claimedOrigin, confirmedOrigin, readOriginAnswer, saveOriginAnswer } from './origin.ts';
import { githubVariables } from './variables.ts';

export const github: Integration = {
  /** Asks, once for a workspace and only on a terminal, whether its origin may have the token. */
  async prepare({ paths, ask }, { place, resolved }) {
    // Read even with nobody to ask: a damaged answer would otherwise take the origin's token away without a word.
    if (readOriginAnswer(paths, place) || !ask || !new SecretStore(paths.state).read().has(GITHUB_TOKEN)) return;
    const origin = claimedOrigin(place);
    // Of valid entries, only the origin's stands for nothing yet.
    if (origin === undefined || resolved.settings.github.repositories.every((entry) => parseListed(entry))) return;
    const reply = await ask(`let this workspace's sandbox use your GitHub token for ${origin}, its origin? [y/N] `);
    if (reply === undefined) throw new LeaError('Nothing was entered.', 'lea will ask again at the next launch.');
    saveOriginAnswer(paths, place, origin, isYes(reply));
    return undefined;
  },

  policy(policy, { paths, place, settings, stored }) {
    const { [GITHUB_TOKEN]: _earlier, ...secrets } = policy.secrets;
    const token = stored.get(GITHUB_TOKEN);
    return {
      ...policy,
      github: githubRules(paths, place, settings),
      secrets: { ...secrets, ...(token !== undefined && { [GITHUB_TOKEN]: token }) },
    };
  },

  variables: (_caller, _launch, policy, admitted) => githubVariables(policy, admitted),
};

/** As the settings and the user's answer give them now. */
export function githubRules(paths: Paths, place: Place, settings: Settings): GitHubPolicy {
  const { repositories, protectedBranches } = settings.github;
  const origin = confirmedOrigin(paths, place);
  return { repositories: repositories.flatMap((entry) => parseListed(entry, origin) ?? []), protectedBranches };
}
