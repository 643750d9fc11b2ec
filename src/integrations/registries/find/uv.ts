import { join } from 'node:path';
import { parse } from 'smol-toml';
import { DEFAULT_REGISTRY } from '../../../config/registries.ts';
import { isTree, type Tree } from '../../../config/tree.ts';
import { type Finding, fromVariable, literal, loginAt, passwordLogin, registryAt, type Sources } from './findings.ts';

/** uv reads none of pip's settings. The first finding for a name is the one in force. */
export function findUv({ env, home, read }: Sources): Finding[] {
  const file = read(env.UV_CONFIG_FILE || join(env.XDG_CONFIG_HOME || join(home, '.config'), 'uv/uv.toml'), parse);
  const inVariables = ['UV_DEFAULT_INDEX', 'UV_INDEX_URL', 'UV_INDEX', 'UV_EXTRA_INDEX_URL'].flatMap((source) =>
    (env[source]?.match(/\S+/g) ?? []).map((word) => {
      const [, name, url] = /^(?:([\w.-]+)=)?(.*)/.exec(word) ?? [];
      return { source, index: { name, url, default: /^UV_(DEFAULT_INDEX|INDEX_URL)$/.test(source) } };
    }),
  );
  const inFile = file ? indexesIn(file.content).map((index) => ({ source: file.source, index })) : [];

  return [...inVariables, ...inFile].flatMap(({ source, index }: { source: string; index: Tree }, place) => {
    const [address, name] = [literal(index.url), literal(index.name)?.value];
    if (!address) return [];
    const [user, password] = ['USERNAME', 'PASSWORD'].map(
      (part) => name && fromVariable(env, `UV_INDEX_${name.toUpperCase().replace(/\W/g, '_')}_${part}`),
    );
    const mention = { address, source, login: password ? passwordLogin(user || { value: '' }, password) : undefined };
    // An explicit index serves only the packages that a project pins to it, and the project must then define it too.
    if (index.explicit === true) return loginAt(mention, env);
    return registryAt('uv', index.default === true ? DEFAULT_REGISTRY : (name ?? `extra-${place + 1}`), mention, env);
  });
}

function indexesIn(settings: Tree): Tree[] {
  return [
    ...[settings.index].flat().filter(isTree),
    { url: settings['index-url'], default: true },
    ...[settings['extra-index-url']].flat().map((url) => ({ url })),
  ];
}
