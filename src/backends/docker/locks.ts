import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { LOCKS_FILE, type Lock, namedInstances, socketDirectory } from '../../policy/locks.ts';
import { writeAtomic } from '../../system/files.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SandboxPlan } from '../backend.ts';

/** Connecting to a socket needs no write. */
export function lockMount(lock: Lock) {
  return {
    Type: 'volume' as const,
    Source: lock.volume,
    Target: socketDirectory(lock),
    ReadOnly: true,
    VolumeOptions: {
      // Otherwise an empty volume would take the image's files and owner.
      NoCopy: true,
      Labels: {},
      // The engine makes a volume that has gone missing, and only then reads the options. This one makes that fail.
      DriverConfig: { Name: 'local', Options: { 'lea-never-creates-a-lock-volume': '' } },
    },
  };
}

/** For lea's MCP server, which gets no environment. */
export function writeLocksFile({ directory, locks }: SandboxPlan): Mount[] {
  if (locks.length === 0) return [];
  const source = join(directory, 'locks.json');
  writeAtomic(source, JSON.stringify({ version: 1, instances: namedInstances(locks) }), { mode: 0o644 });
  return [{ source, target: LOCKS_FILE, writable: false }];
}

/**
 * A client looks up its console's account by name, and lea's user database hides the image's. In every tool's image
 * that account's id is one above the clients' group.
 */
export function addLockAccounts(accounts: Mount[], { locks, user }: SandboxPlan): void {
  for (const [tool, gid] of new Map(locks.map(({ tool, gid }) => [tool, gid]))) {
    const lines: Record<string, string> = {
      '/etc/passwd': `${tool}:x:${gid + 1}:${gid}::/:/bin/false\n`,
      '/etc/group': `${tool}-clients:x:${gid}:${user.name}\n`,
    };
    for (const { source, target } of accounts) appendFileSync(source, lines[target] ?? '');
  }
}
