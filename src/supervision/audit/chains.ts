import type { Paths } from '../../config/paths.ts';
import { HOST_JOURNALS, type JournalName, PROXY_JOURNALS } from '../../protocol/events.ts';
import { sandboxFiles } from '../../sandbox/identity.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { hostLog } from './record.ts';

/** One journal of the host's or of a proxy's. */
export interface Chain {
  key: string;
  directory: string;
  heads: string;
  name: JournalName;
}

export function hostChains(paths: Paths): Chain[] {
  return HOST_JOURNALS.map((name) => ({ key: name, name, ...hostLog(paths) }));
}

export function proxyChains(paths: Paths, id: string): Chain[] {
  const { log } = sandboxFiles(paths, id);
  return PROXY_JOURNALS.map((name) => ({ key: `${id}/${name}`, name, directory: log, heads: log }));
}

/** The host's chains, and those of one sandbox or of all. */
export function chainsOf(paths: Paths, sandbox?: string): Chain[] {
  const ids = allSandboxFiles(paths).flatMap(({ id }) => (!sandbox || id === sandbox ? id : []));
  return [...hostChains(paths), ...ids.flatMap((id) => proxyChains(paths, id))];
}
