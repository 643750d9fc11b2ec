import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { INSIDE } from '../policy/inside.ts';
import { ifPresent } from '../system/files.ts';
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
  const ownGroup = groupName(user.gid) ?? user.name;
  const group = [
    `${ownGroup}:x:${user.gid}:`,
    ...others.filter(({ name, id }) => id !== user.gid && name !== ownGroup).map(({ name, id }) => `${name}:x:${id}:`),
  ];
  const ranges = [`${user.name}:${SUBORDINATE_IDS}`];
  return Object.entries({ passwd, group, ...(nested && { subuid: ranges, subgid: ranges }) }).map(([name, lines]) => {
    writeShared(join(directory, name), `${lines.join('\n')}\n`);
    return { source: join(directory, name), target: `/etc/${name}`, writable: false };
  });
}

/** A group that only a directory service knows has none. */
function groupName(gid: number): string | undefined {
  const groups = ifPresent(() => readFileSync('/etc/group', 'utf8')) ?? '';
  return [...groups.matchAll(/^([a-z_][\w.-]{0,31}):[^:\n]*:(\d+):/gim)].find(([, , id]) => Number(id) === gid)?.[1];
}

export function writeHostname(directory: string, hostname: string): Mount {
  const source = join(directory, 'hostname');
  writeShared(source, `${hostname}\n`);
  return { source, target: '/etc/hostname', writable: false };
}

/** For a sandbox with no network, where the guest stands in for the proxy on the loopback. */
export function writeHosts(directory: string, hostname: string): Mount {
  const source = join(directory, 'hosts');
  writeShared(source, `127.0.0.1 localhost ${INSIDE.proxyHost}\n127.0.0.1 ${hostname}\n::1 localhost\n`);
  return { source, target: '/etc/hosts', writable: false };
}
