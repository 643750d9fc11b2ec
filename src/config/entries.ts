import presets from '../../config/presets.json' with { type: 'json' };
import { classifyAddress } from '../policy/addresses.ts';
import { EVERY_NAME, parseEntry } from '../policy/entries.ts';
import { isAddress } from '../policy/hosts.ts';
import { parseRule } from '../policy/request-rules.ts';

export type HostList = 'allow' | 'deny' | 'internalHosts' | 'gitSsh' | 'rules';

/** Why a text cannot stand in a list of hosts, if it cannot. */
export function entryProblem(list: HostList, text: string): string | undefined {
  if (list === 'rules') return ruleProblem(text);
  const exact = list === 'internalHosts' || list === 'gitSsh';
  if (!exact && presetHosts(text)) return undefined;
  const host = parseEntry(text)?.host;
  const quoted = JSON.stringify(text.replace(/\/\/[^/]*@/, '//…@'));
  if (host === undefined) return `${quoted} is not a domain or host:port`;
  if (exact) return exactProblem(text, host);
  if (list === 'allow' && isAddress(host)) {
    return `${quoted} is an address; list public hosts by name, and private ones as internal hosts`;
  }
  if (list === 'allow' && host !== EVERY_NAME && !/\./.test(text)) {
    return `${quoted} is neither a domain nor a preset (${PRESET_NAMES.join(', ')})`;
  }
  return undefined;
}

function ruleProblem(text: string): string | undefined {
  const host = parseRule(text)?.host;
  const quoted = JSON.stringify(text.replace(/\/\/[^/]*@/, '//…@').replace(/\?.*/s, '?…'));
  if (host === undefined) return `${quoted} is not "read HOST", or "METHOD HOST/PATH" without a query`;
  if (presetHosts(host)) return `${quoted} names a preset, which is read-only already: put it in egress.allow`;
  return isAddress(host) || host === 'localhost' ? exactProblem(host, host) : undefined;
}

function exactProblem(text: string, host: string): string | undefined {
  if (/^\s*[*.]/.test(text)) return `${JSON.stringify(text)} is a pattern, and this list takes exact names`;
  if (host === 'localhost' || (isAddress(host) && (host.includes(':') || classifyAddress(host) !== 'private'))) {
    return `${host} cannot stand here: give a name, or a private IPv4 address`;
  }
  return undefined;
}

const PRESETS: ReadonlyMap<string, string[]> = new Map(
  Object.entries(presets).map(([name, { hosts }]) => [name, hosts]),
);

export const PRESET_NAMES = [...PRESETS.keys()];

export function presetHosts(name: string): string[] | undefined {
  return PRESETS.get(name.toLowerCase());
}
