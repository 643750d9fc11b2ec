import { join } from 'node:path';
import { parse } from 'yaml';
import { DEFAULT_REGISTRY, registryUrl } from '../../../config/registries.ts';
import { membersOf, valueAt } from '../../../config/tree.ts';
import type { HostEnvironment } from '../../../policy/environment.ts';
import {
  expand,
  type Finding,
  fromVariable,
  type Login,
  omission,
  passwordLogin,
  registryAt,
  type Sources,
  type Text,
  tokenLogin,
} from './findings.ts';

/** What Yarn 2 and later use. They read no .npmrc. */
export function findYarn({ env, home, read }: Sources): Finding[] {
  const file = read(join(home, '.yarnrc.yml'), parseYarnrc);
  const { content, source = 'YARN_NPM_AUTH_TOKEN' } = file ?? {};
  const serverOf = (settings: unknown) => expand(valueAt(settings, ['npmRegistryServer']), env);
  const listed = membersOf(valueAt(content, ['npmRegistries'])).flatMap(([key, settings]) => {
    const address = expand(key.replace(/^\/\//, 'https://'), env);
    return address ? { address, source, login: loginIn(settings, env) } : [];
  });
  const token = fromVariable(env, 'YARN_NPM_AUTH_TOKEN');
  const general = token ? tokenLogin(token) : loginIn(content, env);
  const loginFor = (address: Text) => {
    const own = listed.find((other) => withoutScheme(other.address) === withoutScheme(address));
    return own ? own.login : general;
  };
  const homeless = (what: string) =>
    omission(`${source}: ${what} is left out, since no registry is named for it; put it under npmRegistries`);

  const fromEnvironment = fromVariable(env, 'YARN_NPM_REGISTRY_SERVER');
  const server = fromEnvironment ?? serverOf(content);
  const main = server && { address: server, source: fromEnvironment?.variable ?? source, login: loginFor(server) };
  const scopes = membersOf(valueAt(content, ['npmScopes'])).flatMap(([scope, settings]) => {
    const [address, login] = [serverOf(settings), loginIn(settings, env)];
    if (!address) return login ? homeless(`the login for @${scope}`) : [];
    return registryAt('yarn', `@${scope}`, { address, source, login: login ?? loginFor(address) }, env);
  });
  const found = [...(main ? registryAt('yarn', DEFAULT_REGISTRY, main, env) : []), ...scopes];
  const named = found.flatMap((each) => (each.kind === 'registry' ? withoutScheme({ value: each.url }) : []));
  const others = listed.filter(({ address, login }) => login && !named.includes(withoutScheme(address)));
  return [
    ...found,
    ...others.flatMap((mention, index) => registryAt('yarn', nameFor(mention.address, index), mention, env)),
    ...(general && named.length === 0 ? [homeless('the general login')] : []),
  ];
}

/** As Yarn reads it: every value is text, and the last of two keys wins. */
function parseYarnrc(text: string): unknown {
  return parse(text, { schema: 'failsafe', uniqueKeys: false, logLevel: 'error' });
}

function loginIn(settings: unknown, env: HostEnvironment): Login | undefined {
  const [token, ident] = ['npmAuthToken', 'npmAuthIdent'].map((key) => valueAt(settings, [key]));
  const [bearer, pair] = [expand(token, env), expand(ident, env)];
  if (bearer || !pair) return bearer && tokenLogin(bearer);
  if (!pair.value.includes(':')) return tokenLogin(pair, 'Basic ');
  const halves = (text: string) => /^((?:\$\{[^}]*\}|[^:])*):(.*)$/.exec(text)?.slice(1);
  const [user, password] =
    halves(String(ident))?.map((half) => expand(half, env)) ?? halves(pair.value)?.map((value) => ({ value })) ?? [];
  return passwordLogin(user ?? { value: '' }, password ?? { value: '' });
}

function withoutScheme({ value }: Text): string {
  return value.replace(/^https?:|\/+$/g, '');
}

function nameFor({ value }: Text, index: number): string {
  return `${registryUrl(value)?.hostname.replace(/\W+/g, '-')}-${index + 1}`;
}
