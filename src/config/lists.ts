import { formatEntry, parseEntry } from '../policy/entries.ts';
import { formatRule, parseRule } from '../policy/request-rules.ts';
import { type EgressRule, HOST_LOOPBACK } from '../policy/rules.ts';
import { presetHosts } from './entries.ts';
import { valueAt } from './tree.ts';

export const LIST_NAMES = ['allow', 'deny', 'internalHosts', 'gitSsh', 'hostPorts', 'rules'] as const;
export type ListName = (typeof LIST_NAMES)[number];

/** The lists under `egress` that one place sets, in normal form. A port is held as text, like every other entry. */
export type Lists = Partial<Record<ListName, string[]>>;

/** What a policy calls each list. */
export const POLICY_KEYS = {
  allow: 'allow',
  deny: 'deny',
  internalHosts: 'internal',
  gitSsh: 'gitSsh',
  hostPorts: 'hostPorts',
  rules: 'rules',
} as const;

export function listsIn(values: unknown): Lists {
  return Object.fromEntries(
    LIST_NAMES.flatMap((list) => {
      const entries = valueAt(values, ['egress', list]);
      return entries === undefined
        ? []
        : [[list, Array.isArray(entries) ? entries.map((entry) => normalForm(list, String(entry))) : []]];
    }),
  );
}

export function normalForm(list: ListName, text: string): string {
  if (list === 'hostPorts') return String(Number(text));
  const rule = list === 'rules' && parseRule(text);
  if (rule) return formatRule(rule);
  if (presetHosts(text)) return text.toLowerCase();
  const entry = parseEntry(text);
  if (!entry) return text;
  // A top-level domain keeps a dot, which tells it from a misspelt preset.
  const isTopLevel = list === 'allow' && /^[\w-]+$/.test(entry.host);
  return `${isTopLevel ? '.' : ''}${formatEntry(entry)}`;
}

export function presetRules(hosts: string[], source: string): EgressRule[] {
  return hosts.map((host) => ({ host, source, preset: true }));
}

export function toRules(list: ListName, entries: string[], source: string): EgressRule[] {
  return entries.flatMap((text) => {
    if (list === 'hostPorts') return { host: HOST_LOOPBACK, port: Number(text), source };
    const preset = list === 'allow' || list === 'deny' ? presetHosts(text) : undefined;
    if (preset) return presetRules(preset, source === text ? `preset ${text}` : `preset ${text}, ${source}`);
    const entry = list === 'rules' ? parseRule(text) : parseEntry(text);
    return entry ? [{ ...entry, source }] : [];
  });
}
