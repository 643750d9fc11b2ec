import { lstatSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { LeaError } from '../../errors.ts';
import { LOCK_FAMILY } from '../../policy/locks.ts';

/** A link cannot be mounted over, so it stays `exposed`. One that is `missing` is to be made. */
export type FamilyDirectory = { path: string; state: 'present' | 'missing' | 'exposed' };

/** Undefined when there is none, and none is needed. */
export function findFamilyDirectory(workspace: string, isNeeded: boolean): FamilyDirectory | undefined {
  const path = join(workspace, LOCK_FAMILY);
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return isNeeded ? { path, state: 'missing' } : undefined;
  if (isNeeded && !stats.isDirectory()) {
    throw new LeaError(`${path} is a link or a file, and locks need it to be a directory.`, 'Remove it.');
  }
  return { path, state: stats.isDirectory() || stats.isFile() ? 'present' : 'exposed' };
}

/** Made before the sandbox starts, since otherwise the sandbox could make it, and choose what is in it. */
export function makeFamilyDirectory(directory: FamilyDirectory | undefined): void {
  if (directory?.state === 'missing') mkdirSync(directory.path, { recursive: true, mode: 0o755 });
}

export function guardedPaths(directory: FamilyDirectory | undefined): string[] {
  return directory && directory.state !== 'exposed' ? [directory.path] : [];
}
