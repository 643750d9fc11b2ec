import { join } from 'node:path';
import { parse } from 'smol-toml';
import { DEFAULT_REGISTRY } from '../../../config/registries.ts';
import { membersOf, valueAt } from '../../../config/tree.ts';
import {
  type Finding,
  fromVariable,
  type Login,
  literal,
  omission,
  registryAt,
  type Sources,
  type Text,
  tokenLogin,
} from './findings.ts';

export function findCargo({ env, home, read }: Sources): Finding[] {
  const directory = env.CARGO_HOME || join(home, '.cargo');
  // cargo prefers the older name, with no extension.
  const files = ['credentials', 'config'].flatMap(
    (name) => read(join(directory, name), parse) ?? read(join(directory, `${name}.toml`), parse) ?? [],
  );
  const inFiles = (...path: string[]) =>
    files.flatMap(({ source, content }) => {
      const text = literal(valueAt(content, path));
      return text ? { text, source } : [];
    })[0];
  const settingOf = (name: string, key: string) => {
    const source = `CARGO_REGISTRIES_${name}_${key}`.toUpperCase().replaceAll('-', '_');
    const text = fromVariable(env, source);
    return text ? { text, source } : inFiles('registries', name, key);
  };
  const registry = (name: string, savedAs: string, index = settingOf(name, 'index')): Finding[] => {
    const token = settingOf(name, 'token');
    const login = token && bareLogin(token.text);
    if (index) return registryAt('cargo', savedAs, { address: index.text, source: index.source, login }, env);
    // A project may say where this registry is, and so would choose where the token goes.
    const fix = "add its index to cargo's config.toml in your home";
    return token ? [omission(`${token.source}: the token for ${name} is left out; ${fix}`)] : [];
  };

  const written = files.flatMap(({ content }) => membersOf(valueAt(content, ['registries'])).map(([name]) => name));
  const exported = Object.keys(env).flatMap((name) => /^CARGO_REGISTRIES_(\w+)_INDEX$/.exec(name)?.[1] ?? []);
  const names = new Set([...written, ...exported.map((name) => name.toLowerCase().replaceAll('_', '-'))]);
  const mirror = inFiles('source', 'crates-io', 'replace-with')?.text.value;
  return [
    ...[...names].filter((name) => name !== DEFAULT_REGISTRY).flatMap((name) => registry(name, name)),
    ...(mirror ? registry(mirror, DEFAULT_REGISTRY, inFiles('source', mirror, 'registry')) : []),
  ];
}

/** cargo sends a token as it is. */
function bareLogin(token: Text): Login {
  const login = tokenLogin(token);
  return { ...login, settings: { ...login.settings, bearer: false } };
}
