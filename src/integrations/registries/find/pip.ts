import { join } from 'node:path';
import { DEFAULT_REGISTRY } from '../../../config/registries.ts';
import { type Finding, registryAt, type Sources } from './findings.ts';

export function findPip({ env, home, read }: Sources): Finding[] {
  // pip's own way to read no file.
  const isOff = env.PIP_CONFIG_FILE === '/dev/null';
  const chosen = env.PIP_CONFIG_FILE && !isOff ? read(env.PIP_CONFIG_FILE, parsePipConf) : undefined;
  const usual = ['Library/Application Support/pip', `${env.XDG_CONFIG_HOME || '.config'}/pip`, '.pip'].map(
    (directory) => join(directory.startsWith('/') ? '' : home, directory, 'pip.conf'),
  );
  const files = isOff ? [] : chosen ? [chosen] : usual.flatMap((path) => read(path, parsePipConf) ?? []);

  const settingOf = (key: string): { source: string; urls: string[] } => {
    const variable = `PIP_${key.toUpperCase().replaceAll('-', '_')}`;
    const written = ['install', 'global'].flatMap((section) =>
      files.map(({ source, content }) => ({ source, text: content.get(`${section}.${key}`) })),
    );
    const { source = '', text } =
      [{ source: variable, text: env[variable] }, ...written].find(({ text }) => text) ?? {};
    return { source, urls: text?.match(/\S+/g) ?? [] };
  };
  const registriesOf = (key: string, nameOf: (index: number) => string) => {
    const { source, urls } = settingOf(key);
    return urls.flatMap((value, index) => registryAt('pip', nameOf(index), { address: { value }, source }, env));
  };
  return [
    ...registriesOf('index-url', () => DEFAULT_REGISTRY),
    ...registriesOf('extra-index-url', (index) => `extra-${index + 1}`),
  ];
}

/** Python's dialect, which `ini` does not read: a key may end in a colon, and an indented line goes on with a value. */
function parsePipConf(text: string): Map<string, string> {
  const settings = new Map<string, string>();
  let section = '';
  let last: { key: string; indent: number } | undefined;
  for (const line of text.split('\n').filter((each) => !/^\s*([#;]|$)/.test(each))) {
    const indent = line.search(/\S/);
    const [, heading, name = '', value = ''] = /^\s*(?:\[(.*)\]|([^=:]*)[=:](.*))/.exec(line) ?? [];
    if (last && indent > last.indent) {
      settings.set(last.key, `${settings.get(last.key)} ${line.trim()}`);
    } else if (heading !== undefined) {
      [section, last] = [heading, undefined];
    } else {
      last = { key: `${section}.${name.trim().toLowerCase().replaceAll('_', '-').replace(/^--/, '')}`, indent };
      settings.set(last.key, value.trim());
    }
  }
  return settings;
}
