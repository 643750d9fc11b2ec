import { entryProblem, type HostList, presetHosts } from '../../../config/entries.ts';
import type { Listed } from '../../../config/list-edits.ts';
import { normalForm } from '../../../config/lists.ts';
import { splitList } from '../../../config/variables.ts';
import { LeaError } from '../../../errors.ts';
import { isPublicResolver } from '../../../policy/egress.ts';
import { EVERY_NAME, formatEntry, parseEntry } from '../../../policy/entries.ts';
import { isAddress, parsePort } from '../../../policy/hosts.ts';
import { INSIDE } from '../../../policy/inside.ts';
import {
  ANY_METHOD,
  formatRule,
  METHODS,
  parseRule,
  READ,
  type RequestRule,
  wordsFor,
} from '../../../policy/request-rules.ts';

export interface EntryOptions {
  internal?: boolean;
  ssh?: boolean;
  hostPort?: string[];
  readOnly?: boolean;
  write?: boolean;
  method?: string;
  path?: string;
}

/** The entries that the words of `allow` or `deny` name, in normal form. One bad word refuses them all. */
export function parseEntries(verb: 'allow' | 'deny', words: string[], options: EntryOptions): Listed[] {
  const wrong = (cause: string) => new LeaError(`${cause}.`, `See: lea egress ${verb} --help`, 'usage');
  const flagged = [
    ...(options.internal ? ['internalHosts' as const] : []),
    ...(options.ssh ? ['gitSsh' as const] : []),
  ];
  const texts = words.flatMap((word) => (word.includes('://') ? word : splitList(word)));
  const hosts = (flagged.length > 0 ? flagged : ['allow' as const]).flatMap((list) =>
    texts.map((text) => {
      const rule = parseRule(text);
      if (rule) throw pointToRule(verb, rule);
      const problem = entryProblem(verb === 'deny' && list === 'allow' ? 'deny' : list, text);
      if (problem) throw (verb === 'allow' && pointToFlag(list, text, problem)) || wrong(problem);
      const entry = normalForm(verb === 'deny' ? 'deny' : list, text);
      if (verb === 'allow' && isPublicResolver(parseEntry(text)?.host ?? '')) {
        const cause = `${entry} is never allowed: it is a DNS-over-HTTPS resolver, which carries data to anyone.`;
        throw new LeaError(cause, 'Have the program use the proxy, which resolves names for it.');
      }
      return { list, entry };
    }),
  );
  const ports = (options.hostPort ?? []).flatMap(splitList).map((text): Listed => {
    const port = parsePort(text);
    if (port === undefined) throw wrong(`--host-port: ${JSON.stringify(text)} is not a port`);
    if (port === INSIDE.proxyPort) throw wrong(`--host-port: ${port} is the proxy's own port`);
    return { list: 'hostPorts', entry: String(port) };
  });
  if (hosts.length + ports.length === 0) throw wrong('Name a host, or give --host-port');
  const { readOnly, write, method, path } = options;
  if (!readOnly && !write && method === undefined && path === undefined) return [...hosts, ...ports];
  if (options.ssh || ports.length > 0) throw wrong('SSH and the ports of the host have no requests for lea to judge');
  if (hosts.some(({ entry }) => entry === EVERY_NAME)) throw wrong('Name the hosts: * cannot be narrowed or opened');
  const named = hosts.flatMap(({ list, entry }) =>
    (presetHosts(entry) ?? [entry]).map((host) => ({ list, entry: host })),
  );
  if (write) return named.map((item) => ({ ...item, write: true }));
  const rules = named.map(({ entry }): Listed => ({ list: 'rules', entry: ruleFor(entry, options, wrong) }));
  return [...(verb === 'allow' ? named.filter(({ list }) => list === 'internalHosts') : []), ...rules];
}

function ruleFor(host: string, { readOnly, method, path }: EntryOptions, wrong: (cause: string) => LeaError): string {
  if (readOnly) return normalForm('rules', `${READ} ${host}`);
  if (method === undefined || path === undefined)
    throw wrong("A rule needs both --method and --path, which can be '/*'");
  if (![...METHODS, ANY_METHOD].includes(method.toUpperCase()))
    throw wrong(`--method takes one of ${METHODS.join(', ')} or '*'`);
  const rule = `${method} ${host}${path.replace(/^\*/, '/*').replaceAll(' ', '%20')}`;
  if (/^[/*]/.test(path) && !entryProblem('rules', rule)) return normalForm('rules', rule);
  throw wrong('--path takes a path that starts with /, without a query. Quote it if it has a *');
}

/** As when a line of `lea egress list` has been pasted. */
function pointToRule(verb: 'allow' | 'deny', rule: RequestRule): LeaError {
  const words =
    verb === 'deny' && rule.method === READ ? `allow ${formatEntry(rule)} --write` : `${verb} ${wordsFor(rule)}`;
  return new LeaError(`${formatRule(rule)} is a rule, and not a host.`, `Use: lea egress ${words}`, 'usage');
}

/** This machine and private addresses can be allowed, but each takes a flag. */
function pointToFlag(list: HostList, text: string, problem: string): LeaError | undefined {
  const { host, port } = parseEntry(text) ?? {};
  if (host === 'localhost' || host === '127.0.0.1') {
    const fix = `To reach a port of this machine: lea egress allow --host-port ${port ?? 'PORT'}`;
    return new LeaError(`Inside a sandbox, ${host} is the sandbox itself.`, fix, 'usage');
  }
  if (list !== 'allow' || !host || !isAddress(host) || entryProblem('internalHosts', text)) return undefined;
  return new LeaError(`${problem}.`, `Use: lea egress allow --internal ${normalForm('internalHosts', text)}`, 'usage');
}
