import { getPublicSuffix } from 'tldts';
import sharedHosts from '../../config/shared-hosts.json' with { type: 'json' };
import { EVERY_NAME, parseEntry } from '../policy/entries.ts';
import { isUnder } from '../policy/hosts.ts';
import { presetHosts } from './entries.ts';

// The public suffix list is slow to load, so nothing that a launch imports may import this file.

/** Why an entry of the allowlist opens more than one owner's hosts, if it does. */
export function breadthWarning(text: string): string | undefined {
  const host = presetHosts(text) ? undefined : parseEntry(text)?.host;
  if (host === undefined) return undefined;
  if (host === EVERY_NAME) return '* opens every public name, so a sandbox can send data to anyone';
  const risk = 'so a sandbox can send data to anyone who has a name there; allow the exact host instead';
  // Asking about a child also finds wildcard rules, under which each child is a suffix.
  const suffix = getPublicSuffix(`child.${host}`, { allowPrivateDomains: true, extractHostname: false });
  if (suffix && isUnder(suffix, host)) return `${host} is a public suffix, ${risk}`;
  return sharedHosts.some((shared) => isUnder(shared, host)) ? `${host} covers a shared host, ${risk}` : undefined;
}
