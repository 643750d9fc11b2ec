import { checkKey } from '../../config/credentials.ts';
import { LeaError } from '../../errors.ts';
import { saveRepository } from '../../integrations/github/allow.ts';
import { confirmedOrigin } from '../../integrations/github/origin.ts';
import { currentGitHub } from '../../integrations/github/policy.ts';
import { GITHUB_TOKEN, repositoryName } from '../../policy/github/access.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { SecretStore } from '../../secrets/store.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { currentCaller } from '../caller.ts';
import { print, printJson } from '../output.ts';
import { readSecret } from '../secret-input.ts';
import { askAboutOrigin } from './github-origin.ts';

export async function login(options: SandboxOptions): Promise<void> {
  const { paths } = currentCaller();
  const store = new SecretStore(paths.state);
  // A damaged store should be reported before the user has typed anything.
  store.read();
  await store.set(GITHUB_TOKEN, checkKey(await readSecret('GitHub token (not shown): '), 'the input'));
  await auditOrWarn(currentCaller(), policyChange('login', 'github'));
  print('Stored the GitHub token.');
  await askAboutOrigin(options).finally(() => applyEverywhere(paths));
  status(options);
}

export async function logout(): Promise<void> {
  const { paths } = currentCaller();
  const wasStored = await new SecretStore(paths.state).remove(GITHUB_TOKEN);
  if (wasStored) await auditOrWarn(currentCaller(), policyChange('logout', 'github'));
  await applyEverywhere(paths);
  print(wasStored ? 'Removed the GitHub token. It stays valid until you revoke it on GitHub.' : 'No token is stored.');
}

export function status(options: SandboxOptions & { json?: boolean }): void {
  const caller = currentCaller();
  const { paths } = caller;
  const target = findTarget(caller, options);
  const { workspace } = target.place;
  const loggedIn = new SecretStore(paths.state).read().has(GITHUB_TOKEN);
  const rules = currentGitHub(paths, target);
  const origin = confirmedOrigin(paths, target.place) ?? null;
  if (options.json) return void printJson({ loggedIn, workspace, origin, ...rules });
  const names = rules.repositories.map(({ name, writable }) => (writable ? name : `${name} (read-only)`));
  print(`Token: ${loggedIn ? 'stored' : 'none; store one with: lea github login'}`);
  print(`Workspace: ${workspace}`);
  print(`Repositories: ${[...new Set(names)].join(', ') || 'none; add one with: lea github allow OWNER/REPO'}`);
  print(`Protected branches: ${rules.protectedBranches.join(', ') || 'none'}`);
}

export async function allow(text: string, options: SandboxOptions & { readOnly?: boolean }): Promise<void> {
  const name = repositoryName(text);
  // The text is not repeated, since it may be a token that was pasted in the wrong place.
  if (!name) throw new LeaError('That is not the name of a repository.', 'Write it as OWNER/REPO.', 'usage');
  const caller = currentCaller();
  const target = findTarget(caller, options);
  // A section for the home directory, say, would reach every project in it.
  checkExposure(caller, target);
  const file = await saveRepository(caller.paths, target, { name, writable: !options.readOnly });
  const action = `allow ${name}${options.readOnly ? ' read-only' : ''}`;
  await auditOrWarn(caller, policyChange(action, 'github.repositories', target.files.id));
  await applyEverywhere(caller.paths);
  print(`Allowed ${name}${options.readOnly ? ', read-only,' : ''} for ${target.place.workspace}. Saved in ${file}.`);
}
