import { join } from 'node:path';
import { parse } from 'ini';
import { DEFAULT_REGISTRY, registryUrl } from '../../../config/registries.ts';
import type { Tree } from '../../../config/tree.ts';
import type { HostEnvironment } from '../../../policy/environment.ts';
import {
  expand,
  type Finding,
  type Login,
  loginAt,
  passwordLogin,
  registryAt,
  type Sources,
  tokenLogin,
} from './findings.ts';

const REGISTRY_KEY = /^(?:(@[^:]+):)?registry$/;
const LOGIN_KEY = /^(\/\/.+):(?:_authToken|_auth|_password)$/;

/** What npm, pnpm and Yarn 1 use. The first finding for a name is the one in force. */
export function findNpm({ env, home, read }: Sources): Finding[] {
  const variable = npmVariable(env, 'registry');
  const chosen = npmVariable(env, 'userconfig')?.content;
  const files = [
    variable && { source: variable.source, content: { registry: variable.content } },
    read(chosen ?? join(home, '.npmrc'), parse),
    read(join(env.XDG_CONFIG_HOME || join(home, '.config'), 'pnpm/auth.ini'), parse),
    read(join(home, '.yarnrc'), parseYarnrc),
  ].flatMap((file) => file ?? []);
  const registries = files.flatMap(({ source, content }) => registriesIn(content, source, env));
  const plain = registries.flatMap((found) =>
    found.kind === 'registry' && found.url.startsWith('http:') ? found.url : [],
  );
  return [...registries, ...files.flatMap(({ source, content }) => loginsIn(content, source, env, plain))];
}

/** npm hands a project's .npmrc to what it starts, such as `npx lea`, in the lower-case variables. */
function npmVariable(env: HostEnvironment, key: string): { source: string; content: string } | undefined {
  const names = [`NPM_CONFIG_${key.toUpperCase()}`, ...(env.npm_execpath ? [] : [`npm_config_${key}`])];
  const source = names.find((name) => env[name]);
  return source === undefined ? undefined : { source, content: env[source] ?? '' };
}

function registriesIn(settings: Tree, source: string, env: HostEnvironment): Finding[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    const [match, name = DEFAULT_REGISTRY] = REGISTRY_KEY.exec(key) ?? [];
    const address = match && expand(value, env);
    // A login with no address before it is an old way to write that of the file's own default registry.
    const login = name === DEFAULT_REGISTRY ? loginUnder('', settings, env) : undefined;
    return address ? registryAt('npm', name, { address, source, login }, env) : [];
  });
}

/** A login's key has no scheme, so it is https unless one of the `plain` registries is on that host. */
function loginsIn(settings: Tree, source: string, env: HostEnvironment, plain: string[]): Finding[] {
  const places = new Set(Object.keys(settings).flatMap((key) => LOGIN_KEY.exec(key)?.[1] ?? []));
  return [...places].flatMap((place) => {
    const { value, unset } = expand(place, env) ?? { value: place };
    const isPlain = plain.some((url) => registryUrl(url)?.host === registryUrl(`http:${value}`)?.host);
    const address = { value: `${isPlain ? 'http' : 'https'}:${value}`, unset };
    return loginAt({ address, source, login: loginUnder(`${place}:`, settings, env) }, env);
  });
}

function loginUnder(prefix: string, settings: Tree, env: HostEnvironment): Login | undefined {
  const [token, pair, user, password] = ['_authToken', '_auth', 'username', '_password'].map((key) =>
    expand(settings[prefix + key], env),
  );
  if (token) return tokenLogin(token);
  if (pair) return tokenLogin(pair, 'Basic ');
  if (!user || !password) return undefined;
  // No setting of lea's decodes a variable, so this password is stored whatever it came from.
  return passwordLogin(user, { value: Buffer.from(password.value, 'base64').toString(), unset: password.unset });
}

/** Lines of a key and a value, each with or without quotes. */
function parseYarnrc(text: string): Tree {
  const lines = text.matchAll(/^(?:"([^"\n]+)"|([^\s"#]+?)):?[ \t]+"?([^"\s]+)/gm);
  return Object.fromEntries([...lines].map(([, quoted, bare, value]) => [quoted ?? bare, value]));
}
