import { type Entry, EVERY_NAME, formatEntry, parseEntry } from './entries.ts';
import { resolvePath, spellPath } from './url-paths.ts';

/** A line of `egress.rules`: `read HOST`, or `METHOD HOST/PATH`. */
export interface RequestRule extends Entry {
  method?: string | undefined;
  path?: string | undefined;
}

/** In a rule, it stands for all that a preset's host takes. */
export const READ = 'read';
export const ANY_METHOD = '*';
export const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

export function isRead(method: string): boolean {
  return method === 'GET' || method === 'HEAD';
}

export function parseRule(text: string): RequestRule | undefined {
  const [, verb = '', site = '', written] =
    /^(\S+)\s+((?:https?:\/\/)?[^/\s?#]+)(\/[^\s?]*)?$/i.exec(text.trim()) ?? [];
  const entry = parseEntry(site);
  if (!entry || entry.host === EVERY_NAME) return undefined;
  if (verb.toLowerCase() === READ) return (written ?? '/') === '/' ? { ...entry, method: READ } : undefined;
  const method = verb.toUpperCase();
  const path = written && resolvePath(written)?.split('*').map(spellPath).join('*');
  return path && [...METHODS, ANY_METHOD].includes(method) ? { ...entry, method, path } : undefined;
}

/** An entry of any other list has no method, and is shown as it is. */
export function formatRule({ method, path = '', ...entry }: RequestRule): string {
  return `${method === undefined ? '' : `${method} `}${formatEntry(entry)}${path}`;
}

/** The words after `lea egress allow` that save a rule. */
export function wordsFor({ method = READ, path = '', ...entry }: RequestRule): string {
  const quoted = (word: string) => (word.includes('*') ? `'${word}'` : word);
  return `${formatEntry(entry)} ${method === READ ? '--read-only' : `--method ${quoted(method)} --path ${quoted(path)}`}`;
}
