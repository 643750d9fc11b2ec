import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { namesIn, type Owner, readReplaceable, writeStored } from '../system/files.ts';
import type { SharedFiles } from './layout.ts';

export const LEASE_RENEWAL_MS = 5_000;
export const LEASE_LIFETIME_MS = 30_000;

const leaseSchema = z.object({
  version: z.literal(1),
  run: z.string(),
  /** The launcher that holds it. */
  holder: z.object({ pid: z.number(), birth: z.string() }),
  program: z.string(),
  isAgent: z.boolean().optional(),
  started: z.string(),
});

/** A launcher's claim that a run is under way. It lapses unless it is written again. */
export type Lease = z.infer<typeof leaseSchema>;

/** `owner` is the proxy's user, where that is not the launcher's. */
export function writeLease(files: SharedFiles, lease: Lease, owner?: Owner): void {
  writeStored(join(files.leases, `${lease.run}.json`), lease, { owner });
}

export function removeLease(files: SharedFiles, run: string): void {
  rmSync(join(files.leases, `${run}.json`), { force: true });
}

export function readLeases(files: Pick<SharedFiles, 'leases'>): Lease[] {
  return leaseNames(files).flatMap((name) => readReplaceable(join(files.leases, name), leaseSchema) ?? []);
}

export interface LeaseActivity {
  /** Changes whenever a lease is taken, renewed or given back. */
  stamp: string;
  held: boolean;
}

/** The proxy looks for change, not at times, since an engine's VM may keep a different clock from the host. */
export function leaseActivity(files: SharedFiles): LeaseActivity {
  const names = leaseNames(files);
  const changed = statSync(files.leases, { bigint: true, throwIfNoEntry: false })?.mtimeNs;
  return { stamp: `${changed} ${names}`, held: names.length > 0 };
}

function leaseNames(files: Pick<SharedFiles, 'leases'>): string[] {
  return namesIn(files.leases).filter((name) => name.endsWith('.json'));
}
