import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { lockPath, type Paths } from '../../config/paths.ts';
import { damageTo, readWithSpare, spareOf, writeWithSpare } from '../../system/files.ts';
import { withLock } from '../../system/lock.ts';
import type { PodPlan } from './plan.ts';

/* What lea keeps on this machine of its objects on clusters. Each is written before the objects are made. */

const amount = z.union([z.string(), z.number()]);
const planSchema = z.object({
  images: z.object({ agent: z.string(), proxy: z.string() }),
  mounts: z.array(z.object({ subPath: z.string(), target: z.string(), writable: z.boolean(), isFile: z.boolean() })),
  limits: z.object({
    cpus: amount,
    memory: amount,
    pids: z.number(),
    required: z.array(z.enum(['cpus', 'memory', 'pids'])),
  }),
  runtimeClass: z.string().optional(),
  storageClass: z.string().optional(),
  volumeSize: z.string(),
  deadlineSeconds: z.number(),
}) satisfies z.ZodType<PodPlan>;

const recordSchema = z.object({
  version: z.literal(1),
  endpoint: z.string(),
  plan: planSchema,
  task: z.object({ store: z.string(), workspace: z.string(), name: z.string() }),
});

const clustersSchema = z.object({
  version: z.literal(1),
  /** In the names and labels of all its objects. The state's path would not do, since two laptops can have the same. */
  owner: z.string(),
  endpoints: z.array(z.string()),
});

/** Where a task has its volumes, and how its pods were last made. */
export type ClusterRecord = z.infer<typeof recordSchema>;
export type Clusters = z.infer<typeof clustersSchema>;

/** `directory` is the sandbox's. */
export function readClusterRecord(directory: string): ClusterRecord | undefined {
  return readWithSpare(recordPath(directory), recordSchema);
}

export function writeClusterRecord(directory: string, record: ClusterRecord): void {
  writeWithSpare(recordPath(directory), record, { durable: true });
}

export function forgetCluster(directory: string): void {
  const record = recordPath(directory);
  for (const path of [record, spareOf(record), transfersOf(directory)]) rmSync(path, { recursive: true, force: true });
}

/** What has crossed, for each tree. */
export function transfersOf(directory: string): string {
  return join(directory, 'transfers');
}

export function readClusters(paths: Paths): Clusters | undefined {
  return readWithSpare(clustersPath(paths), clustersSchema);
}

export function ownerOf(paths: Paths): string {
  const owner = readClusters(paths)?.owner;
  if (owner !== undefined) return owner;
  throw damageTo(clustersPath(paths), "Its `owner` is in the label dev.lea.owner of the task's objects.");
}

/** Notes that there may be objects there from now on. */
export async function enrol(paths: Paths, endpoint: string): Promise<void> {
  if (readClusters(paths)?.endpoints.includes(endpoint)) return;
  await withLock(lockPath(paths, 'clusters'), () => {
    const { owner = randomBytes(8).toString('hex'), endpoints = [] } = readClusters(paths) ?? {};
    const clusters: Clusters = { version: 1, owner, endpoints: [...new Set([...endpoints, endpoint])] };
    writeWithSpare(clustersPath(paths), clusters, { durable: true });
  });
}

/** For a cluster that has been seen to have none. */
export function disenrol(paths: Paths, endpoint: string): Promise<void> {
  return withLock(lockPath(paths, 'clusters'), () => {
    const known = readClusters(paths);
    if (!known) return;
    const clusters = { ...known, endpoints: known.endpoints.filter((each) => each !== endpoint) };
    writeWithSpare(clustersPath(paths), clusters, { durable: true });
  });
}

function recordPath(directory: string): string {
  return join(directory, 'cluster.json');
}

function clustersPath({ state }: Paths): string {
  return join(state, 'clusters.json');
}
