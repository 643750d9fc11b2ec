import { loadSettings } from '../../config/load.ts';
import { LeaError } from '../../errors.ts';
import { claimedOrigin, readOriginAnswer, saveOriginAnswer } from '../../integrations/github/origin.ts';
import { GITHUB_TOKEN, parseListed } from '../../policy/github/access.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { SecretStore } from '../../secrets/store.ts';
import { currentCaller } from '../caller.ts';
import { ask, isYes } from '../prompt.ts';

/** Asks, once for a workspace and only on a terminal, whether its origin may have the token. */
export async function askAboutOrigin(options: SandboxOptions): Promise<void> {
  const caller = currentCaller();
  const { paths } = caller;
  if (!process.stdin.isTTY || !process.stderr.isTTY || !new SecretStore(paths.state).read().has(GITHUB_TOKEN)) return;
  const target = findTarget(caller, options);
  const { place, overrides } = target;
  const origin = readOriginAnswer(paths, place) ? undefined : claimedOrigin(place);
  if (origin === undefined) return;
  checkExposure(caller, target);
  const { repositories } = loadSettings(paths, overrides, place).settings.github;
  // Of valid entries, only the origin's stands for nothing yet.
  if (repositories.every((entry) => parseListed(entry))) return;
  const reply = await ask(`lea: let this workspace's sandbox use your GitHub token for ${origin}, its origin? [y/N] `);
  if (reply === undefined) throw new LeaError('Nothing was entered.', 'lea will ask again at the next launch.');
  saveOriginAnswer(paths, place, origin, isYes(reply));
}
