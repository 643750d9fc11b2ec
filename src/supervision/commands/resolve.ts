import { join, relative } from 'node:path';
import type { Resolve } from '../../policy/commands/call.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { followLinks } from '../../protocol/follow.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';

/** Follows links as the sandbox would. The host's /tmp and /etc are not the sandbox's, and its home is never read. */
export function resolveThrough(mounts: Mount[]): Resolve {
  const locate = (path: string) => {
    const mount = mounts.findLast(({ target }) => isWithin(path, target));
    if (!mount || path === mount.target || isWithin(mount.target, INSIDE.root)) return undefined;
    return join(mount.source, relative(mount.target, path));
  };
  return (path) => followLinks(path, locate);
}
