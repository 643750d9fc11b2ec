import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { LeaError } from '../errors.ts';
import { guardedPaths } from '../integrations/lock-family/directory.ts';
import { digest } from '../system/digest.ts';
import { realPath } from '../system/links.ts';
import type { Terms } from './diff.ts';
import type { View } from './view.ts';

// A mount belongs to a file, not to its name. When the host puts another file in its place, the mount is gone.

const MARK = ', which is new or has been replaced';

/** The files that a running sandbox's mounts must still be on, for a run to join it. */
export function anchorTerms({ workspace, masks, private: own, readOnly, listed, git, lockFamily }: View): Terms {
  return Object.fromEntries([
    ...masks.map(({ name, content }) => [
      `the hidden file ${name}${MARK}`,
      digest(identityOf(join(workspace, name)), content),
    ]),
    ...own.map((name) => [`the private directory ${name}${MARK}`, identityOf(join(workspace, name))]),
    ...readOnly.map(({ path }) => [`the read-only data ${path}${MARK}`, identityOf(join(workspace, path))]),
    // What is not yet a mount point, a running agent could swap for a link just as the next run mounts it.
    ...[...listed.map(({ real }) => real), ...git.map(({ source }) => source), ...guardedPaths(lockFamily)].map(
      (path) => [`the mount ${path}${MARK}`, identityOf(path)],
    ),
  ]);
}

export function isAnchor(term: string): boolean {
  return term.endsWith(MARK);
}

/** An inode's number is soon used again, so its birth counts too. */
function identityOf(path: string): string {
  const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  if (!stats || realPath(path) !== path) throw new LeaError(`${path} changed as the sandbox started.`, 'Try again.');
  return `${stats.ino}:${stats.birthtimeNs || (stats.isFile() ? stats.ctimeNs : 0)}`;
}
