import { join } from 'node:path';
import { INSIDE } from '../policy/inside.ts';
import type { User } from '../system/user.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';
import { writeShared } from './shared-file.ts';

/** The first id and the number of ids for nested containers: far above the ranges that useradd hands to people. */
const SUBORDINATE_IDS = '2000000000:65536';

/** A user database of the sandbox's own, so that any host uid has a name and clashes with no account in the image. */
export function writeAccounts(directory: string, user: User, nested = false): Mount[] {
  const others = [
    { name: 'root', id: 0 },
    { name: 'nobody', id: 65534 },
  ].filter(({ name }) => name !== user.name);
  const passwd = [
    `${user.name}:x:${user.uid}:${user.gid}::${INSIDE.home}:/bin/bash`,
    ...others.filter(({ id }) => id !== user.uid).map(({ name, id }) => `${name}:x:${id}:${id}::/:/bin/false`),
  ];
  const group = [
    `${user.name}:x:${user.gid}:`,
    ...others.filter(({ id }) => id !== user.gid).map(({ name, id }) => `${name}:x:${id}:`),
  ];
  const ranges = [`${user.name}:${SUBORDINATE_IDS}`];
  return Object.entries({ passwd, group, ...(nested && { subuid: ranges, subgid: ranges }) }).map(([name, lines]) => {
    writeShared(join(directory, name), `${lines.join('\n')}\n`);
    return { source: join(directory, name), target: `/etc/${name}`, writable: false };
  });
}

/** For a sandbox with no network, where the guest stands in for the proxy on the loopback. */
export function writeHosts(directory: string, hostname: string): Mount {
  const source = join(directory, 'hosts');
  writeShared(source, `127.0.0.1 localhost ${hostname} ${INSIDE.proxyHost}\n::1 localhost\n`);
  return { source, target: '/etc/hosts', writable: false };
}
