import {
  DEFAULT_REGISTRY,
  REGISTRY_TOOLS,
  type Registries,
  type RegistryTool,
  registryUrl,
} from '../../config/registries.ts';
import { PLACEHOLDER_KEY } from '../../policy/inside.ts';
import type { Table } from '../../protocol/seed.ts';

// Each tool's settings for a user, which yield to a project's own. Variables would beat those, and cannot name a scope.

type Named = Record<string, string>;
type Writer = (registries: Named, hasService: (url: string) => boolean) => Table;

const FILES: Record<RegistryTool, [path: string, settings: Writer]> = {
  npm: ['.npmrc', npmSettings],
  yarn: ['.yarnrc.yml', yarnSettings],
  // The older of pip's two places, which leaves the other to `pip config set`.
  pip: ['.pip/pip.conf', pipSettings],
  uv: ['.config/uv/uv.toml', uvSettings],
  cargo: ['.cargo/config.toml', cargoSettings],
};

/** The settings to put in a sandbox's home, by file. `bases` are the base URLs of its services. */
export function homeFiles(registries: Registries, bases: string[]): Record<string, Table> {
  const hasService = (url: string) => bases.some((base) => `${registryUrl(url)?.href}/`.startsWith(`${base}/`));
  const used = REGISTRY_TOOLS.filter((tool) => Object.keys(registries[tool]).length > 0);
  return Object.fromEntries(used.map((tool) => [FILES[tool][0], FILES[tool][1](registries[tool], hasService)]));
}

function npmSettings(registries: Named, hasService: (url: string) => boolean): Table {
  const keyOf = (name: string) => (name === DEFAULT_REGISTRY ? 'registry' : `${name}:registry`);
  // npm does not try to publish without a token.
  const keyed = Object.values(registries).filter(hasService);
  return Object.fromEntries([
    ...Object.entries(registries).map(([name, url]) => [keyOf(name), url]),
    ...keyed.map((url) => [`${new URL('.', url).href.replace(/^https?:/, '')}:_authToken`, PLACEHOLDER_KEY]),
  ]);
}

function yarnSettings(registries: Named, hasService: (url: string) => boolean): Table {
  const scopes = Object.entries(registries).filter(([name]) => name.startsWith('@'));
  // With npmAlwaysAuth, Yarn does not ask a registry for which it has no token.
  const keyed = Object.values(registries).filter(hasService);
  return {
    npmRegistryServer: registries[DEFAULT_REGISTRY],
    npmScopes: Object.fromEntries(scopes.map(([name, url]) => [name.slice(1), { npmRegistryServer: url }])),
    npmRegistries: Object.fromEntries(keyed.map((url) => [url, { npmAuthToken: PLACEHOLDER_KEY }])),
    unsafeHttpWhitelist: unlessEmpty(plainHosts(registries)),
  };
}

function pipSettings(registries: Named): Table {
  const { [DEFAULT_REGISTRY]: index, ...extra } = registries;
  const global = {
    'index-url': index,
    'extra-index-url': unlessEmpty(Object.values(extra))?.join(' '),
    'trusted-host': unlessEmpty(plainHosts(registries))?.join(' '),
  };
  return { global };
}

function uvSettings(registries: Named): Table {
  const indexOf = ([name, url]: [string, string]) =>
    name === DEFAULT_REGISTRY ? { url, default: true } : { name, url };
  return { index: Object.entries(registries).map(indexOf) };
}

function cargoSettings(registries: Named): Table {
  const { [DEFAULT_REGISTRY]: mirror, ...others } = registries;
  // cargo refuses two names for one index.
  const mirrorName = Object.keys(others).find((name) => others[name] === mirror) ?? 'lea-default';
  const all = { ...others, ...(mirror && { [mirrorName]: mirror }) };
  // cargo sends a token only where the index demands one, and without one does not ask there at all.
  const login = { token: PLACEHOLDER_KEY, 'credential-provider': 'cargo:token' };
  return {
    registries: Object.fromEntries(Object.entries(all).map(([name, index]) => [name, { index, ...login }])),
    source: mirror && { 'crates-io': { 'replace-with': mirrorName } },
  };
}

/** Yarn and pip must be told of each host that has no TLS. */
function plainHosts(registries: Named): string[] {
  const urls = Object.values(registries).map(registryUrl);
  return [...new Set(urls.flatMap((url) => (url?.protocol === 'http:' ? url.hostname : [])))];
}

function unlessEmpty(list: string[]): string[] | undefined {
  return list.length > 0 ? list : undefined;
}
