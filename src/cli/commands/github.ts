import { type Command, Option } from 'commander';
import { checkKey } from '../../config/credentials.ts';
import { loadSettings } from '../../config/load.ts';
import { LeaError } from '../../errors.ts';
import { saveRepository } from '../../integrations/github/allow.ts';
import { githubRules } from '../../integrations/github/integration.ts';
import {
  claimedOrigin,
  confirmedOrigin,
  readOriginAnswer,
  saveOriginAnswer,
} from '../../integrations/github/origin.ts';
import { GITHUB_TOKEN, parseListed, repositoryName } from '../../policy/github/access.ts';
import { isYes } from '../../policy/text.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { applyEverywhere } from '../../sandbox/refresh.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { SecretStore } from '../../secrets/store.ts';
import { auditOrWarn, policyChange } from '../../supervision/audit/record.ts';
import { currentCaller, hasCurrentDirectory } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson } from '../output.ts';
import { ask, readSecret } from '../prompt.ts';

export function register(program: Command): void {
  const github = define(program, {
    usage: 'github',
    summary: 'let git and gh use your GitHub token without seeing it',
    examples: ['lea github login'],
  });
  define(github, {
    usage: 'login',
    summary: 'store a GitHub token, read from a hidden prompt or stdin',
    options: placeOptions(),
    examples: ['lea github login', 'pass show github | lea github login'],
  }).action((_options, self) => login(optionsOf(self)));
  define(github, { usage: 'logout', summary: 'remove the stored token', examples: ['lea github logout'] }).action(() =>
    logout(),
  );
  define(github, {
    usage: 'status',
    summary: 'show whether a token is stored, and what this workspace may use it for',
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea github status', 'lea github status --json'],
  }).action((_options, self) => status(optionsOf(self)));
  define(github, {
    usage: 'allow <owner/repo>',
    summary: "add the token to this workspace's requests for a repository",
    operands: ['a repository on GitHub'],
    options: [new Option('--read-only', 'only for fetches and reads'), ...placeOptions()],
    examples: ['lea github allow acme/shop', 'lea github allow acme/design --read-only'],
  }).action((name, _options, self) => allow(name, optionsOf(self)));
}

async function login(options: SandboxOptions): Promise<void> {
  const { paths } = currentCaller();
  const store = new SecretStore(paths.state);
  // A damaged store should be reported before the user has typed anything.
  store.read();
  await store.set(GITHUB_TOKEN, checkKey(await readSecret('GitHub token (not shown): '), 'the input'));
  await auditOrWarn(currentCaller(), policyChange('login', 'github'));
  print('Stored the GitHub token.');
  if (options.workspace === undefined && !hasCurrentDirectory()) return applyEverywhere(paths);
  await askAboutOrigin(options).finally(() => applyEverywhere(paths));
  status(options);
}

async function logout(): Promise<void> {
  const { paths } = currentCaller();
  const wasStored = await new SecretStore(paths.state).remove(GITHUB_TOKEN);
  if (wasStored) await auditOrWarn(currentCaller(), policyChange('logout', 'github'));
  await applyEverywhere(paths);
  print(wasStored ? 'Removed the GitHub token. It stays valid until you revoke it on GitHub.' : 'No token is stored.');
}

function status(options: SandboxOptions & { json?: boolean }): void {
  const caller = currentCaller();
  const { paths } = caller;
  const target = findTarget(caller, options);
  const { workspace } = target.place;
  const loggedIn = new SecretStore(paths.state).read().has(GITHUB_TOKEN);
  const rules = githubRules(paths, target.place, loadSettings(paths, target.overrides, target.place).settings);
  const origin = confirmedOrigin(paths, target.place) ?? null;
  if (options.json) return void printJson({ loggedIn, workspace, origin, ...rules });
  const names = rules.repositories.map(({ name, writable }) => (writable ? name : `${name} (read-only)`));
  print(`Token: ${loggedIn ? 'stored' : 'none; store one with: lea github login'}`);
  print(`Workspace: ${workspace}`);
  print(`Repositories: ${[...new Set(names)].join(', ') || 'none; add one with: lea github allow OWNER/REPO'}`);
  print(`Protected branches: ${rules.protectedBranches.join(', ') || 'none'}`);
}

async function allow(text: string, options: SandboxOptions & { readOnly?: boolean }): Promise<void> {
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

/** Asks, once for a workspace and only on a terminal, whether its origin may have the token. */
async function askAboutOrigin(options: SandboxOptions): Promise<void> {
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
