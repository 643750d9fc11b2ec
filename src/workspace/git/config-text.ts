import { type GitSetting, parseGitConfig } from '../risks/git-config.ts';

/** The values of each key, which is spelled as `git config --list` spells it. */
export type Settings = Map<string, string[]>;

export function parseSettings(text: string): Settings {
  return settingsOf(parseGitConfig(text).map(pairOf));
}

export function pairOf({ section, subsection, name, value }: GitSetting): [key: string, value: string] {
  return [[section, ...(subsection === undefined ? [] : [subsection]), name].join('.'), value];
}

export function settingsOf(pairs: [key: string, value: string][]): Settings {
  const settings: Settings = new Map();
  for (const [key, value] of pairs) {
    const values = settings.get(key) ?? [];
    values.push(value);
    settings.set(key, values);
  }
  return settings;
}

export function formatSettings(settings: Settings): string {
  const sections = new Map<string, string>();
  for (const [key, values] of settings) {
    const [, section, subsection, name] = /^([a-z0-9-]+)(?:\.([^\n]*))?\.([a-z][a-z0-9-]*)$/i.exec(key) ?? [];
    if (!name) continue;
    const header = subsection === undefined ? `[${section}]\n` : `[${section} ${quoted(subsection)}]\n`;
    const lines = values.map((value) => `\t${name} = ${/^[\w./:+*@-]+$/.test(value) ? value : quoted(value)}\n`);
    sections.set(header, (sections.get(header) ?? '') + lines.join(''));
  }
  return [...sections].flat().join('');
}

export function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}
