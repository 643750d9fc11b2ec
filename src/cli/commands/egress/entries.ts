import { entryProblem, type HostList } from '../../../config/entries.ts';
import type { Listed } from '../../../config/list-edits.ts';
import { normalForm } from '../../../config/lists.ts';
import { splitList } from '../../../config/variables.ts';
import { LeaError } from '../../../errors.ts';
import { isPublicResolver } from '../../../policy/egress.ts';
import { parseEntry } from '../../../policy/entries.ts';
import { isAddress, parsePort } from '../../../policy/hosts.ts';
import { INSIDE } from '../../../policy/inside.ts';

export interface EntryOptions {
  internal?: boolean;
  ssh?: boolean;
  hostPort?: string[];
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
  return [...hosts, ...ports];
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
