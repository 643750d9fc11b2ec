import type { Listed } from '../../config/list-edits.ts';
import { DEFAULT_REGISTRY, registryUrl } from '../../config/registries.ts';
import type { Settings } from '../../config/schema.ts';
import { targetOfUrl } from '../../policy/hosts.ts';
import type { EgressPolicy } from '../../policy/rules.ts';
import { accessTo, readOnlyRule } from './access.ts';
import type { Finding, FoundLogin, FoundRegistry } from './find/findings.ts';
import { type Known, nameService, type Placed, placeLogins } from './services.ts';

// What the settings lack of the registries that were found. No I/O.

export type Addition = { source: string } & (
  | { kind: 'value'; path: string[]; value: string | boolean }
  | ({ kind: 'entry' } & Listed)
  | { kind: 'key'; name: string; key: string }
);

export interface Offer {
  additions: Addition[];
  warnings: string[];
}

export interface Present extends Known {
  /** Those of this workspace. */
  settings: Settings;
  egress: EgressPolicy;
  /** By host. */
  addresses: ReadonlyMap<string, string[]>;
}

/** The tools go to these unasked. */
const PUBLIC_DOMAINS = ['npmjs.org', 'yarnpkg.com', 'pypi.org', 'crates.io'];

export function makeOffer(findings: Finding[], present: Present): Offer {
  const offer: Offer = {
    additions: [],
    warnings: findings.flatMap((found) => (found.kind === 'omission' ? found.text : [])),
  };
  const logins = usableLogins(findings, offer);
  const known = { ...present, services: [...present.services] };

  const add = (found: FoundRegistry | FoundLogin, additions: Addition[], hasLogin: boolean) => {
    const url = registryUrl(found.url);
    const target = url && targetOfUrl(url);
    if (!target) return;
    const { source } = found;
    const addresses = present.addresses.get(target.host) ?? [];
    const access = accessTo({ target, isSecure: url.protocol === 'https:', hasLogin, addresses }, present.egress);
    if (typeof access === 'string') {
      if (additions.length > 0) offer.warnings.push(`${source}: ${url.host} is left out: ${access}`);
      return;
    }
    // With nothing new, a rule that the user has lifted stays lifted.
    if (additions.length + access.length === 0) return;
    if (addresses.length === 0)
      offer.warnings.push(
        `${target.host} cannot be looked up; if it is on a private network, run lea init again from there`,
      );
    const entries = [...access, readOnlyRule(target)].map((item): Addition => ({ kind: 'entry', ...item, source }));
    offer.additions.push(...additions, ...entries);
  };

  for (const found of placeLogins(logins)) add(found, serviceFor(found, known, offer), true);
  for (const found of registriesInForce(findings)) {
    const { tool, name, url, source } = found;
    const saved = present.settings.registries[tool][name];
    if (saved !== undefined && saved !== url) {
      offer.warnings.push(
        `${source} has ${url} for registries.${tool}.${name}; lea keeps ${saved} until you remove it`,
      );
      continue;
    }
    const additions: Addition[] = saved
      ? []
      : [{ kind: 'value', path: ['registries', tool, name], value: url, source }];
    const hasLogin = logins.some((login) => registryUrl(login.url)?.origin === registryUrl(url)?.origin);
    if (isGitIndex(found)) offer.additions.push(...additions);
    else add(found, additions, hasLogin);
  }
  return { additions: uniqueBy(offer.additions, identityOf), warnings: [...new Set(offer.warnings)] };
}

function usableLogins(findings: Finding[], { warnings }: Offer): FoundLogin[] {
  const gitIndexes = findings.flatMap((found) => (found.kind === 'registry' && isGitIndex(found) ? found.url : []));
  const problemOf = ({ url, login }: FoundLogin) => {
    if (login.unset) return `it needs ${login.unset}; export that and run lea init again`;
    if (!/^[\x20-\x7e]+$/.test(login.key)) return 'it holds a character that is not ASCII; copy it there again';
    return gitIndexes.includes(url) ? 'its index is a git repository; use the sparse+ one' : undefined;
  };
  return findings.flatMap((found) => {
    if (found.kind !== 'login') return [];
    const problem = problemOf(found);
    if (problem) warnings.push(`${found.source}: the login for ${found.url} is left out, since ${problem}`);
    return problem ? [] : found;
  });
}

/** Its host serves more than packages, and git has its own ways in. */
function isGitIndex({ tool, url }: FoundRegistry): boolean {
  return tool === 'cargo' && !url.startsWith('sparse+');
}

function registriesInForce(findings: Finding[]): FoundRegistry[] {
  const registries = findings.filter((found) => found.kind === 'registry');
  const isPublic = (url: string) =>
    PUBLIC_DOMAINS.some((domain) => registryUrl(url)?.hostname.replace(/^(registry|index)\./, '') === domain);
  return uniqueBy(registries, ({ tool, name }) => `${tool} ${name}`).filter(
    ({ name, url }) => name !== DEFAULT_REGISTRY || !isPublic(url),
  );
}

/** A service that the user has is left as it is, but for a key that it lacks. */
function serviceFor({ baseUrl, isAlone, login, source, url }: Placed, known: Present, { warnings }: Offer): Addition[] {
  if (baseUrl === undefined) {
    warnings.push(`${source}: the login for ${url} is left out, since another one is for the same address`);
    return [];
  }
  const isMeant = (base: string) =>
    isAlone ? `${base}/`.startsWith(`${baseUrl}/`) : base.replace(/\/+$/, '') === baseUrl;
  const [had, service] = Object.entries(known.settings.services).find(([, each]) => isMeant(each.baseUrl)) ?? [];
  const name = had ?? nameService(baseUrl, login.key, known);
  const stored = known.stored.get(name);
  const isStored = (service ?? login.settings).secret === undefined && login.settings.secret === undefined;
  if (isStored && stored !== undefined && stored !== login.key)
    warnings.push(
      `${source} has another login than the stored ${name}; to take it, run: lea key rm ${name} && lea init`,
    );
  const key: Addition[] = isStored && stored === undefined ? [{ kind: 'key', name, key: login.key, source }] : [];
  if (service) return key;
  known.services.push([name, baseUrl]);
  const members = Object.entries({ baseUrl: baseUrl.replaceAll('$', '$$$$'), ...login.settings });
  return [
    ...members.map(([member, value]): Addition => ({ kind: 'value', path: ['services', name, member], value, source })),
    ...key,
  ];
}

function identityOf(addition: Addition): string {
  if (addition.kind === 'entry') return `${addition.list} ${addition.entry}`;
  return addition.kind === 'key' ? addition.name : addition.path.join(' ');
}

function uniqueBy<Item>(items: Item[], keyOf: (item: Item) => string): Item[] {
  return items.filter((item, index) => index === items.findIndex((other) => keyOf(other) === keyOf(item)));
}
