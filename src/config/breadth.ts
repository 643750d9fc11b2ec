import { getPublicSuffix } from 'tldts';
import sharedHosts from '../../config/shared-hosts.json' with { type: 'json' };
import { EVERY_NAME, parseEntry } from '../policy/entries.ts';
import { isUnder } from '../policy/hosts.ts';
import { presetHosts } from './entries.ts';

// The public suffix list is slow to load, so nothing that a launch imports may import this file.

/** Whether a host stands for more than one owner's. */
export function breadthOf(host: string): 'everything' | 'suffix' | 'shared' | undefined {
  if (host === EVERY_NAME) return 'everything';
  // Asking about a child also finds wildcard rules, under which each child is a suffix.
  const suffix = getPublicSuffix(`child.${host}`, { allowPrivateDomains: true, extractHostname: false });
  if (suffix && isUnder(suffix, host)) return 'suffix';
  return sharedHosts.some((shared) => isUnder(shared, host)) ? 'shared' : undefined;
}

/** Why an entry of the allowlist opens more than one owner's hosts, if it does. */
export function breadthWarning(text: string): string | undefined {
  const host = presetHosts(text) ? undefined : parseEntry(text)?.host;
  const breadth = host === undefined ? undefined : breadthOf(host);
  if (breadth === 'everything') return '* opens every public name, so a sandbox can send data to anyone';
  const risk = 'so a sandbox can send data to anyone who has a name there; allow the exact host instead';
  return breadth && `${host} ${breadth === 'suffix' ? 'is a public suffix' : 'covers a shared host'}, ${risk}`;
}
