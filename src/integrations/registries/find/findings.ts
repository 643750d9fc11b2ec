import { basicLogin } from '../../../config/credentials.ts';
import { isRegistryName, type RegistryTool, registryUrl } from '../../../config/registries.ts';
import { type HostEnvironment, isDistinctive, looksSecret } from '../../../policy/environment.ts';
import { normaliseHost } from '../../../policy/hosts.ts';

/** The user's own settings. No reader sees a file in any other way. */
export interface Sources {
  env: HostEnvironment;
  home: string;
  /** Undefined if it is missing, or is not to be used, which has then been reported. */
  read<Content>(path: string, parse: (text: string) => Content): { source: string; content: Content } | undefined;
}

/** A setting's value with its variables filled in. */
export interface Text {
  value: string;
  /** The variable that is the whole of it. */
  variable?: string | undefined;
  /** A variable that it needs and lacks. */
  unset?: string | undefined;
}

export interface Login {
  /** The secret as the key store would hold it. */
  key: string;
  /** The members of its service. With a `secret`, which is a reference, nothing is stored. */
  settings: { secret?: string; username?: string; bearer?: false };
  unset?: string | undefined;
}

export interface FoundRegistry {
  kind: 'registry';
  tool: RegistryTool;
  name: string;
  /** As its tool writes it, without a login. */
  url: string;
  source: string;
}

export interface FoundLogin {
  kind: 'login';
  url: string;
  login: Login;
  source: string;
}

/** Something that is left out. Its text holds no secret. */
export interface Omission {
  kind: 'omission';
  text: string;
}

export type Finding = FoundRegistry | FoundLogin | Omission;

export const omission = (text: string): Omission => ({ kind: 'omission', text });

export function literal(value: unknown): Text | undefined {
  return typeof value === 'string' && value.trim() ? { value: value.trim() } : undefined;
}

export function fromVariable(env: HostEnvironment, variable: string): Text | undefined {
  const text = literal(env[variable]);
  return text && { ...text, variable };
}

/** Fills in `${NAME}`, npm's `${NAME?}`, and Yarn's `${NAME-other}` and `${NAME:-other}`. */
export function expand(written: unknown, env: HostEnvironment): Text | undefined {
  const text = literal(written)?.value ?? '';
  const notes: Omit<Text, 'value'> = {};
  const value = text.replace(/\$\{(\w+)(\?|:?-([^}]*))?\}/g, (whole, name: string, _mark, other?: string) => {
    const set = fromVariable(env, name)?.value;
    if (set && whole === text) notes.variable = name;
    if (!set && !other) notes.unset = name;
    return set ?? other ?? '';
  });
  return text ? { value, ...notes } : undefined;
}

export function tokenLogin({ value, variable, unset }: Text, prefix = ''): Login {
  return { key: prefix + value, settings: variable ? { secret: `${prefix}$${variable}` } : {}, unset };
}

export function passwordLogin(user: Text, password: Text): Login {
  // Beside a literal password the name is stored too, since some registries take the token as the name.
  const username = user.variable ? `$${user.variable}` : user.value.replaceAll('$', '$$$$');
  return {
    key: basicLogin(user.value, password.value),
    settings: password.variable ? { secret: `$${password.variable}`, username } : {},
    unset: user.unset ?? password.unset,
  };
}

export interface Mention {
  address: Text;
  source: string;
  /** Unless the address holds one. */
  login?: Login | undefined;
}

/** A registry that a tool uses under a name, and its login. */
export function registryAt(tool: RegistryTool, name: string, mention: Mention, env: HostEnvironment): Finding[] {
  const { source } = mention;
  const found = readAddress(mention, env);
  if ('kind' in found) return [found];
  const registry: Finding = isRegistryName(tool, name)
    ? { kind: 'registry', tool, name, url: found.url, source }
    : omission(`${source}: ${found.url} is left out, since lea cannot use its name; rename it there`);
  return [registry, ...loginAt(mention, env)];
}

/** A login for an address, which only a project's settings may name as a registry. */
export function loginAt(mention: Mention, env: HostEnvironment): Finding[] {
  const found = readAddress(mention, env);
  if ('kind' in found) return [found];
  const login = found.login ?? mention.login;
  return login ? [{ kind: 'login', url: found.url, login, source: mention.source }] : [];
}

function readAddress({ address, source }: Mention, env: HostEnvironment): { url: string; login?: Login } | Omission {
  const leftOut = (why: string) => omission(`${source}: a registry is left out, since ${why}`);
  if (address.unset) return leftOut(`its address needs ${address.unset}; export that and run lea init again`);
  const url = registryUrl(address.value);
  // A password with a slash in it would be read as a port and a path.
  const isMisread = url && !url.username && url.port && url.pathname.includes('@');
  if (!url || isMisread || !normaliseHost(url.hostname)) return leftOut('its address is not https://HOST[/PATH]');
  if (url.search || url.hash || holdsToken(url.pathname, env)) {
    return leftOut(`its address on ${url.host} seems to hold a token; see docs/reference/credentials.md`);
  }
  const path = url.pathname === '/' && !address.value.endsWith('/') ? '' : url.pathname;
  const clean = `${address.value.startsWith('sparse+') ? 'sparse+' : ''}${url.origin}${path}`;
  if (!url.username && !url.password) return { url: clean };
  return { url: clean, login: passwordLogin({ value: decoded(url.username) }, { value: decoded(url.password) }) };
}

/** Some registries take the token as a part of the path, where the sandbox would have to know it. */
function holdsToken(path: string, env: HostEnvironment): boolean {
  const isRandom = (part: string) =>
    /^[a-f\d]{32,}$/i.test(part) || /^(?=.*\d)(?=(.*[a-z][A-Z]){2})[\w-]{16,}$/.test(part);
  const isSecret = ([name, value = '']: [string, string | undefined]) =>
    looksSecret(name) && isDistinctive(value) && path.includes(value);
  return path.split('/').some(isRandom) || Object.entries(env).some(isSecret);
}

/** A lone percent sign stands for itself, as it does for pip. */
function decoded(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (bytes) => Buffer.from(bytes.replaceAll('%', ''), 'hex').toString());
}
