import { realpathSync } from 'node:fs';
import { readSmallFile } from '../../system/files.ts';

const LOCAL_TIME = '/etc/localtime';

/** The name of the zone that a value of TZ means, where that is a file of the host's. No value means the system's. */
export function zoneName(wanted = LOCAL_TIME): string | undefined {
  const path = wanted.replace(/^:/, '');
  if (!path.startsWith('/')) return wanted;
  const linked = /\/zoneinfo[^/]*\/(?:posix\/|right\/)?(.+)$/.exec(targetOf(path))?.[1];
  // Where it is a copy and no link, Debian has the name beside it.
  const name = linked ?? (path === LOCAL_TIME ? readSmallFile('/etc/timezone', 256)?.toString().trim() : undefined);
  return name && /^[\w+/-]+$/.test(name) ? name : undefined;
}

function targetOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return '';
  }
}
