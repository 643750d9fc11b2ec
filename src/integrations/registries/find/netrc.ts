import { join } from 'node:path';
import { registryUrl } from '../../../config/registries.ts';
import { type Finding, passwordLogin, type Sources } from './findings.ts';

interface Machine {
  machine?: string;
  login?: string;
  password?: string;
}

/** The logins in ~/.netrc for those of the registries that have none. Its other hosts are no registries. */
export function findNetrc({ env, home, read }: Sources, found: Finding[]): Finding[] {
  const hasLogin = (url: string) => found.some((other) => other.kind === 'login' && other.url === url);
  const urls = found.flatMap((each) => (each.kind === 'registry' && !hasLogin(each.url) ? each.url : []));
  const file = urls.length > 0 && read(env.NETRC || join(home, '.netrc'), parseNetrc);
  if (!file) return [];
  return urls.flatMap((url) => {
    const entry = file.content.find(({ machine }) => machine?.toLowerCase() === registryUrl(url)?.hostname);
    if (!entry?.login && !entry?.password) return [];
    const login = passwordLogin({ value: entry.login ?? '' }, { value: entry.password ?? '' });
    return { kind: 'login', url, login, source: file.source };
  });
}

function parseNetrc(text: string): Machine[] {
  const bare = text.replace(/^[ \t]*#.*/gm, '').replace(/^[ \t]*macdef\b.*(\n.+)*/gm, '');
  const machines: Machine[] = [];
  const pairs = /(?<!\S)(?:default(?!\S)|(machine|login|user|password|account)\s+(?:"((?:\\.|[^"\\])*)"|(\S+)))/g;
  for (const [, key, quoted, plain = ''] of bare.matchAll(pairs)) {
    if (key === undefined || key === 'machine') machines.push({});
    const member = { [key === 'user' ? 'login' : String(key)]: quoted?.replace(/\\(.)/g, '$1') ?? plain };
    if (key !== undefined) Object.assign(machines.at(-1) ?? {}, member);
  }
  return machines;
}
