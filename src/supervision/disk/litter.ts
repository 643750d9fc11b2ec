import type { Paths } from '../../config/paths.ts';
import { lockPath } from '../../config/paths.ts';
import { sandboxFiles } from '../../sandbox/identity.ts';
import { readState } from '../../sandbox/state.ts';
import { namesIn } from '../../system/files.ts';
import { lockHolder, tryLock } from '../../system/lock.ts';

/** Something that nothing uses. */
export interface Litter {
  kind: 'sandbox' | 'image' | 'agent' | 'tool' | 'leftover' | 'cluster';
  name: string;
  bytes: number;
  why: string;
  /** Looks again, and removes it only if it is still unused. Tells whether it did. */
  remove(): boolean | Promise<boolean>;
}

export interface Findings {
  litter: Litter[];
  /** What looks unused and stays, with the reason and what the user can do. */
  kept: string[];
}

/** Does `work` only if the lock is free, since whoever holds it is using what it guards. */
export function ifFree(lock: string, work: () => boolean): boolean {
  const release = tryLock(lock);
  if (!release) return false;
  try {
    return work();
  } finally {
    release();
  }
}

/** The sandboxes whose monitor is preparing a launch. It has not yet recorded which image and agent that needs. */
export function launchesUnderWay(paths: Paths): string[] {
  return namesIn(lockPath(paths, ''))
    .flatMap((name) => /^(.+)\.monitor$/.exec(name)?.[1] ?? [])
    .map((id) => sandboxFiles(paths, id))
    .filter((files) => lockHolder(files.monitorLock) !== undefined && readState(files).status !== 'running')
    .map(({ id }) => id);
}
