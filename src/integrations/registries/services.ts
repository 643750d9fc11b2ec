import { registryUrl } from '../../config/registries.ts';
import { isServiceName } from '../../config/schema.ts';
import { isUnder } from '../../policy/hosts.ts';
import type { FoundLogin } from './find/findings.ts';

// Which URLs a login is sent to, and what its service is called. No I/O.

export interface Placed extends FoundLogin {
  /** Undefined if other logins have taken all that it could have. */
  baseUrl: string | undefined;
  /** It is the only login for its host. */
  isAlone: boolean;
}

export interface Known {
  /** Every service in the settings, of whichever workspace. */
  services: [name: string, baseUrl: string][];
  stored: ReadonlyMap<string, string>;
}

const MAX_STEM = 36;
/** GitLab's and Gitea's registries, whose tokens often open the rest of the host too. */
const FORGE_PATH = /\/api\/(v4|packages)\//;

/**
 * npm, pip and cargo send a registry's login to all of its host, and registries keep their files outside the index's
 * path. So a login gets the whole host, unless that has another login, or more than packages.
 */
export function placeLogins(logins: FoundLogin[]): Placed[] {
  const placed: Placed[] = [];
  for (const found of logins) {
    const url = registryUrl(found.url);
    if (!url) continue;
    const { origin, hostname } = url;
    const path = url.pathname.replace(/\/+$/, '');
    const neighbours = logins.filter((other) => registryUrl(other.url)?.origin === origin);
    const isAlone = neighbours.every((other) => isSameLogin(other, found));
    const isForge = FORGE_PATH.test(`${path}/`) || isUnder(hostname, 'githubusercontent.com');
    const paths = isAlone && !isForge ? [''] : [path.replace(/\/(\+?simple|index)$/, ''), path];
    const holderOf = (base: string) => placed.find(({ baseUrl }) => baseUrl === base);
    const bases = paths.map((each) => origin + each);
    if (bases.map(holderOf).some((holder) => holder && isSameLogin(holder, found))) continue;
    placed.push({ ...found, isAlone, baseUrl: bases.find((base) => !holderOf(base)) });
  }
  return placed;
}

function isSameLogin({ login: one }: FoundLogin, { login: other }: FoundLogin): boolean {
  return one.key === other.key && one.settings.bearer === other.settings.bearer;
}

/** All workspaces share the key store, so a name must mean one base URL, and must not take over another key. */
export function nameService(baseUrl: string, key: string, { services, stored }: Known): string {
  const stem = new URL(baseUrl).hostname.replace(/[^a-z0-9]+/g, '-').slice(0, MAX_STEM);
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    const isOthers = services.some(([other, base]) => other === name && base !== baseUrl);
    if (isServiceName(name) && !isOthers && (stored.get(name) ?? key) === key) return name;
  }
}
