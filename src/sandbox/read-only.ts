import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { barePath, toBytes, type WorkspaceSettings } from '../config/workspace.ts';
import { isWithin } from '../policy/paths.ts';
import { readReplaceable, writeStored } from '../system/files.ts';
import { realPath } from '../system/links.ts';
import type { Scope } from '../workspace/snapshots/format.ts';
import type { SandboxFiles } from './identity.ts';

/*
 * What the last snapshot could not hold is read-only inside. The list is kept, so that runs without a snapshot, which
 * do not walk the workspace, agree with the others on the sandbox's mounts. Each snapshot makes it again.
 */

const listSchema = z.object({
  version: z.literal(1),
  scope: z.unknown(),
  paths: z.array(z.object({ path: z.string(), why: z.string() })),
});

export type ReadOnly = z.infer<typeof listSchema>['paths'];

export function scopeOf({ snapshotLimit, scratch }: WorkspaceSettings): Scope {
  return { limit: toBytes(snapshotLimit), scratch: [...new Set(scratch.map(barePath))].sort() };
}

/** What is private is out of a run's reach already. */
export function findReadOnly(
  files: SandboxFiles,
  view: { workspace: string; private: string[] },
  scope: Scope,
): ReadOnly {
  const list = readReplaceable(files.readOnly, listSchema);
  if (!list || !isDeepStrictEqual(list.scope, scope)) return [];
  const isCovered = (path: string) => view.private.some((name) => isWithin(path, name));
  return list.paths.filter(({ path }) => !isCovered(path) && isReachedDirectly(join(view.workspace, path)));
}

export function writeReadOnly(files: SandboxFiles, scope: Scope, paths: ReadOnly): void {
  const list = { version: 1, scope, paths };
  const before = readReplaceable(files.readOnly, listSchema) ?? { ...list, paths: [] };
  if (!isDeepStrictEqual(before, list)) writeStored(files.readOnly, list);
}

function isReachedDirectly(path: string): boolean {
  try {
    return !lstatSync(path).isSymbolicLink() && realPath(path) === path;
  } catch {
    return false;
  }
}
