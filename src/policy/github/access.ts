import { INSIDE, PLACEHOLDER_KEY } from '../inside.ts';
import { matchesPath } from '../url-paths.ts';
import { type Refusal, refuse } from '../verdict.ts';

export const GITHUB = { web: 'github.com', api: 'api.github.com' } as const;

/** The token's name, in the store and among a proxy's secrets. No route can have it. */
export const GITHUB_TOKEN = 'github';

/** In `github.repositories`, the workspace's origin as the user confirmed it. */
export const ORIGIN = 'origin';
export const READ_ONLY = ':ro';

export interface ListedRepository {
  /** `owner/repo`, in lower case. */
  name: string;
  writable: boolean;
}

export interface GitHubPolicy {
  repositories: ListedRepository[];
  protectedBranches: string[];
}

/** What the judges know of a sandbox. */
export interface Access extends GitHubPolicy {
  signedIn: boolean;
}

export type Need = 'read' | 'write';

/** The one spelling of `OWNER/REPO`. What it gives is inert in a shell and in a URL. */
export function repositoryName(text: string): string | undefined {
  const name = /^\w[\w-]{0,38}\/[\w.-]{1,104}$/.test(text) ? text.toLowerCase().replace(/\.git$/, '') : undefined;
  return name === undefined || /\/\.{0,2}$|\.git$/.test(name) ? undefined : name;
}

/** An entry of `github.repositories`. Without a confirmed origin, that entry stands for nothing. */
export function parseListed(entry: string, origin?: string): ListedRepository | undefined {
  const writable = !entry.endsWith(READ_ONLY);
  const text = writable ? entry : entry.slice(0, -READ_ONLY.length);
  const name = text === ORIGIN ? origin : repositoryName(text);
  return name === undefined ? undefined : { name, writable };
}

export function checkSignedIn({ signedIn }: Access): Refusal | undefined {
  return signedIn ? undefined : refuse('repository', 'lea has no GitHub token', 'lea github login');
}

/** Why the token may not be added for a repository. A read-only entry beats a writable one. */
export function checkRepository(name: string, need: Need, access: Access): Refusal | undefined {
  if (!access.signedIn) return checkSignedIn(access);
  const entries = access.repositories.filter((entry) => entry.name === name);
  const fix = `lea github allow ${name}`;
  if (entries.length === 0) return refuse('repository', `${name} is not in github.repositories`, fix);
  if (need === 'read' || entries.every(({ writable }) => writable)) return undefined;
  return refuse('repository', `${name} is read-only in this sandbox`, fix);
}

/** In a pattern, `*` stands for anything, slashes included. */
export function isProtected(ref: string, patterns: string[]): boolean {
  return patterns.some((pattern) => matchesPath(`refs/heads/${pattern}`.toLowerCase(), ref.toLowerCase()));
}

/**
 * gh's settings, by their paths inside. The placeholder is here and not in GH_TOKEN, which other programs would send
 * to GitHub. Without `version`, gh would try to rewrite the files.
 */
export const GH_FILES = {
  [`${INSIDE.ghSettings}/config.yml`]: 'version: "1"\n',
  [`${INSIDE.ghSettings}/hosts.yml`]: `${GITHUB.web}:\n  oauth_token: ${PLACEHOLDER_KEY}\n  git_protocol: https\n`,
};
