import { chownSync, existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { usualAuthorities } from '../backends/system-files.ts';
import { KEY_BYTES, newKey } from '../protocol/cipher.ts';
import { renewalsDirectoryFor, stopDirectoryFor } from '../protocol/layout.ts';
import { type ProxyPolicy, readPolicy, writePolicy } from '../protocol/policy.ts';
import { readGeneration } from '../protocol/proxy.ts';
import { ensureStopFile } from '../protocol/stops.ts';
import { writeAtomic } from '../system/files.ts';
import { otherOwner } from '../system/user.ts';
import { waitUntil } from '../system/waiting.ts';
import type { SandboxFiles } from './identity.ts';

/** The host's end of the channel to a proxy on this machine. Whoever changes anything holds the sandbox's lock. */
export class ProxyControl {
  readonly #files: SandboxFiles;

  constructor(files: SandboxFiles) {
    this.#files = files;
  }

  /** Whether a proxy could read a policy. */
  get isOpen(): boolean {
    return existsSync(this.#files.sealKey);
  }

  get policy(): ProxyPolicy | undefined {
    return readPolicy(this.#files)?.policy;
  }

  makeDirectories(): void {
    const files = this.#files;
    const owner = otherOwner();
    ensureStopFile(stopDirectoryFor(files.directory), owner);
    const renewals = renewalsDirectoryFor(files.directory);
    for (const directory of [files.control, dirname(files.state), files.seal, files.log, renewals]) {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
      if (owner) chownSync(directory, owner.uid, owner.gid);
    }
  }

  /** Gives a sandbox that is about to start a key of its own. */
  open(): void {
    this.makeDirectories();
    writeAtomic(this.#files.roots, usualAuthorities(), { owner: otherOwner() });
    writeAtomic(this.#files.sealKey, newKey(), { owner: otherOwner() });
  }

  /** Destroys the secrets. The proxy exits by itself, even if its backend cannot be reached. */
  close(): void {
    const { sealKey, policy, status } = this.#files;
    for (const path of [sealKey, policy, status]) rmSync(path, { force: true });
  }

  /** Writes the policy if it has changed. `isNews` is false if only the machine's addresses or a run's variables have. */
  publish(policy: ProxyPolicy): { generation: number; isNews: boolean } {
    const files = this.#files;
    const current = readPolicy(files);
    if (current && canonical(current.policy) === canonical(policy))
      return { generation: current.generation, isNews: false };
    // The proxy reads the key with each policy, so a damaged one can be replaced under it.
    if (statSync(files.sealKey).size !== KEY_BYTES) writeAtomic(files.sealKey, newKey(), { owner: otherOwner() });
    const generation = Math.max(current?.generation ?? 0, readGeneration(files) ?? 0) + 1;
    writePolicy(files, { generation, policy }, otherOwner());
    const decided = (one: ProxyPolicy) =>
      canonical({ ...one, admitted: {}, egress: { ...one.egress, ownAddresses: [] } });
    return { generation, isNews: !current || decided(current.policy) !== decided(policy) };
  }

  /** Whether the proxy came to enforce a generation in time. One that has been stopped enforces everything. */
  enforces(generation: number, timeoutMs: number): Promise<boolean> {
    return waitUntil(() => (readGeneration(this.#files) ?? 0) >= generation || !this.isOpen, timeoutMs);
  }
}

function canonical(policy: ProxyPolicy): string {
  return JSON.stringify(policy, (_key, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
}
