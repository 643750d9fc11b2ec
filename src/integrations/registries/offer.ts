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

const NOTHING: Offer = { additions: [], warnings: [] };
/** The tools go to these unasked. */
const PUBLIC_DOMAINS = ['npmjs.org', 'yarnpkg.com', 'pypi.org', 'crates.io'];

export function makeOffer(findings: Finding[], present: Present): Offer {
  const registries = registriesInForce(findings);
  const gitIndexes = registries.filter(isGitIndex).map(({ url }) => url);
  const found = findings.filter((each) => each.kind === 'login');
  const logins = found.filter((login) => !problemOf(login, gitIndexes));
  const unusable = found.filter((login) => !logins.includes(login));

  const parts = [
    ...findings.flatMap((each) => (each.kind === 'omission' ? warning(each.text) : [])),
    ...unusable.map((login) => withoutLogin(login, problemOf(login, gitIndexes))),
    ...serviceOffers(placeLogins(logins), present),
    ...registries.map((registry) => registryOffer(registry, logins, present)),
  ];
  return {
    additions: uniqueBy(
      parts.flatMap(({ additions }) => additions),
      identityOf,
    ),
    warnings: [...new Set(parts.flatMap(({ warnings }) => warnings))],
  };
}

function registriesInForce(findings: Finding[]): FoundRegistry[] {
  const registries = findings.filter((found) => found.kind === 'registry');
  const isPublic = (url: string) =>
    PUBLIC_DOMAINS.includes(registryUrl(url)?.host.replace(/^(registry|index)\./, '') ?? '');
  return uniqueBy(registries, ({ tool, name }) => `${tool} ${name}`).filter(
    ({ name, url }) => name !== DEFAULT_REGISTRY || !isPublic(url),
  );
}

/** Its host serves more than packages, and git has its own ways in. */
function isGitIndex({ tool, url }: FoundRegistry): boolean {
  return tool === 'cargo' && !url.startsWith('sparse+');
}

function problemOf({ url, login }: FoundLogin, gitIndexes: string[]): string | undefined {
  if (login.unset) return `it needs ${login.unset}; export that and run lea init again`;
  if (!/^[\x20-\x7e]+$/.test(login.key)) return 'it holds a character that is not ASCII; copy it there again';
  return gitIndexes.includes(url) ? 'its index is a git repository; use the sparse+ one' : undefined;
}

function registryOffer(found: FoundRegistry, logins: FoundLogin[], present: Present): Offer {
  const { tool, name, url, source } = found;
  const saved = present.settings.registries[tool][name];
  if (saved !== undefined && saved !== url)
    return warning(`${source} has ${url} for registries.${tool}.${name}; lea keeps ${saved} until you remove it`);
  const additions: Addition[] = saved ? [] : [{ kind: 'value', path: ['registries', tool, name], value: url, source }];
  const hasLogin = logins.some((login) => registryUrl(login.url)?.origin === registryUrl(url)?.origin);
  return isGitIndex(found) ? { additions, warnings: [] } : withAccess(found, additions, hasLogin, present);
}

function serviceOffers(logins: Placed[], present: Present): Offer[] {
  const services = [...present.services];
  return logins.flatMap((found) => {
    const { baseUrl, login, source } = found;
    if (baseUrl === undefined) return withoutLogin(found, 'another one is for the same address');
    // The user may have narrowed it.
    const isMeant = (base: string) =>
      found.isAlone ? `${base}/`.startsWith(`${baseUrl}/`) : base.replace(/\/+$/, '') === baseUrl;
    const [had, service] = Object.entries(present.settings.services).find(([, each]) => isMeant(each.baseUrl)) ?? [];
    const name = had ?? nameService(baseUrl, login.key, { ...present, services });
    services.push([name, baseUrl]);

    const members = service ? [] : Object.entries({ baseUrl: baseUrl.replaceAll('$', '$$$$'), ...login.settings });
    const additions = members.map(
      ([member, value]): Addition => ({ kind: 'value', path: ['services', name, member], value, source }),
    );
    const isStored = (service?.secret ?? service?.username ?? login.settings.secret) === undefined;
    const stored = isStored ? present.stored.get(name) : login.key;
    if (stored === undefined) additions.push({ kind: 'key', name, key: login.key, source });
    const offer = withAccess(found, additions, true, present);
    if ((stored ?? login.key) === login.key) return offer;
    return [
      offer,
      warning(`${source} has another login than the stored ${name}; to take it, run: lea key rm ${name} && lea init`),
    ];
  });
}

/** Adds the entries that open a registry's host for reading, or drops the additions if it is not to be reached. */
function withAccess(
  { url, source }: FoundRegistry | FoundLogin,
  additions: Addition[],
  hasLogin: boolean,
  { egress, addresses: known }: Present,
): Offer {
  const parsed = registryUrl(url);
  const target = parsed && targetOfUrl(parsed);
  if (!target) return NOTHING;
  const addresses = known.get(target.host) ?? [];
  const access = accessTo({ target, isSecure: parsed.protocol === 'https:', hasLogin, addresses }, egress);
  if (typeof access === 'string')
    return additions.length > 0 ? warning(`${source}: ${parsed.host} is left out: ${access}`) : NOTHING;
  // With nothing new, a rule that the user has lifted stays lifted.
  if (additions.length + access.length === 0) return NOTHING;
  const entries = [...access, ...readOnlyRule(target, egress)].map(
    (item): Addition => ({ kind: 'entry', ...item, source }),
  );
  const doubt = `${target.host} cannot be looked up; if it is on a private network, run lea init again from there`;
  return { additions: [...additions, ...entries], warnings: addresses.length === 0 ? [doubt] : [] };
}

function withoutLogin({ source, url }: FoundLogin, why: string | undefined): Offer {
  return warning(`${source}: the login for ${url} is left out, since ${why}`);
}

function warning(text: string): Offer {
  return { additions: [], warnings: [text] };
}

function identityOf(addition: Addition): string {
  if (addition.kind === 'entry') return `${addition.list} ${addition.entry}`;
  return addition.kind === 'key' ? addition.name : addition.path.join(' ');
}

function uniqueBy<Item>(items: Item[], keyOf: (item: Item) => string): Item[] {
  return items.filter((item, index) => index === items.findIndex((other) => keyOf(other) === keyOf(item)));
}
