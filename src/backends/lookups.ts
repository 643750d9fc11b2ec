import { join } from 'node:path';
import type { Mount } from '../workspace/mounts/arrange.ts';
import { writeShared } from './shared-file.ts';

/** What a backend says of a sandbox in which no name resolves. */
export const NO_LOOKUPS = 'names do not resolve inside, so a program that ignores HTTPS_PROXY has no network';

/** Has programs ask `address` for every name that their hosts file lacks. */
export function writeResolver(directory: string, address: string): Mount {
  return writeSetting(directory, 'resolv.conf', `nameserver ${address}\n`);
}

/** For a sandbox with no image. Without this, an older glibc would ask the resolver before the hosts file. */
export function writeLookupOrder(directory: string): Mount {
  return writeSetting(directory, 'nsswitch.conf', 'hosts: files dns\n');
}

function writeSetting(directory: string, name: string, text: string): Mount {
  const source = join(directory, name);
  writeShared(source, text);
  return { source, target: `/etc/${name}`, writable: false };
}
