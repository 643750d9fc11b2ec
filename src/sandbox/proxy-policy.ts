import { chownSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { egressPolicy } from '../config/egress.ts';
import { extrasFor, readExtras } from '../config/extras.ts';
import { loadSettings } from '../config/load.ts';
import type { Paths } from '../config/paths.ts';
import type { EgressPolicy } from '../policy/rules.ts';
import { KEY_BYTES, newKey } from '../protocol/cipher.ts';
import { stopDirectoryFor } from '../protocol/layout.ts';
import { type ProxyPolicy, readPolicy, writePolicy } from '../protocol/policy.ts';
import { readStatus } from '../protocol/status.ts';
import { ensureStopFile } from '../protocol/stops.ts';
import { startOf } from '../supervision/egress/start.ts';
import { type Owner, writeAtomic } from '../system/files.ts';
import { currentUser, proxyOwner } from '../system/user.ts';
import { waitUntil } from '../system/waiting.ts';
import { isStarted, type PlaceFiles, type SandboxFiles, sandboxFiles, sandboxId } from './identity.ts';
import type { SandboxRecord } from './record.ts';

// The host's side of the files shared with a proxy. Writers hold the sandbox's lock.

/** The rules of a sandbox, as the files and its launch give them now. */
export function currentEgress(
  paths: Paths,
  { overrides, place }: Pick<SandboxRecord, 'overrides' | 'place'>,
): EgressPolicy {
  const start = startOf(sandboxFiles(paths, sandboxId(place.workspace)), overrides);
  const extras = extrasFor(readExtras(paths, Date.now()), place, start);
  return egressPolicy(loadSettings(paths, overrides, place), ownAddresses(), extras);
}

export function makeDirectories(files: PlaceFiles): void {
  for (const directory of [join(files.claims, files.id), files.home, files.mirror, files.kube]) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  }
  const owner = otherOwner();
  ensureStopFile(stopDirectoryFor(files.directory), owner);
  for (const directory of [files.control, files.leases, files.seal, files.log]) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    if (owner) chownSync(directory, owner.uid, owner.gid);
  }
}

/** Gives a sandbox that is about to start a key of its own. */
export function openSeal(files: SandboxFiles): void {
  closeSeal(files);
  writeAtomic(files.sealKey, newKey(), { owner: otherOwner() });
}

export function closeSeal(files: SandboxFiles): void {
  for (const path of [files.sealKey, files.policy, files.status]) rmSync(path, { force: true });
}

/** Writes the policy if it has changed, and gives the generation to wait for. */
export function publish(files: SandboxFiles, policy: ProxyPolicy): number {
  const current = readPolicy(files);
  if (current && canonical(current.policy) === canonical(policy)) return current.generation;
  // The proxy reads the key with each policy, so a damaged one can be replaced under it.
  if (statSync(files.sealKey).size !== KEY_BYTES) writeAtomic(files.sealKey, newKey(), { owner: otherOwner() });
  const generation = Math.max(current?.generation ?? 0, readStatus(files)?.generation ?? 0) + 1;
  writePolicy(files, { generation, policy }, otherOwner());
  return generation;
}

/** Whether the proxy came to enforce a generation in time. One that has stopped enforces everything. */
export function awaitProxy(files: SandboxFiles, generation: number, timeoutMs: number): Promise<boolean> {
  return waitUntil(() => !isStarted(files) || (readStatus(files)?.generation ?? 0) >= generation, timeoutMs);
}

function canonical(policy: ProxyPolicy): string {
  return JSON.stringify(policy, (_key, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}

/** The owner to give the proxy's files, when that is not the user. */
export function otherOwner(): Owner | undefined {
  const user = currentUser();
  return user.uid === 0 ? proxyOwner(user) : undefined;
}

/** Link-local addresses come and go with every container, and are refused anyway. */
function ownAddresses(): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((list) => list?.map(({ address }) => address) ?? []);
  return addresses.filter((address) => !address.startsWith('fe80:')).sort();
}
