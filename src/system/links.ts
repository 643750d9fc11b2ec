import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { ifPresent } from './files.ts';

const MAX_LINKS = 40;

/** Resolves links as far as the path exists. */
export function realPath(path: string): string {
  return ifPresent(() => realpathSync.native(path)) ?? join(realPath(dirname(path)), basename(path));
}

/** Every link that is followed on the way to `path`, then where it ends. Whoever can replace one decides the end. */
export function waypoints(path: string): string[] {
  const links: string[] = [];
  const remaining = path.split('/');
  let reached = '/';
  for (let part = remaining.shift(); part !== undefined && links.length < MAX_LINKS; part = remaining.shift()) {
    const next = join(reached, part);
    const target = linkTarget(next);
    if (target === undefined) {
      reached = next;
    } else {
      links.push(next);
      remaining.unshift(...target.split('/'));
      if (isAbsolute(target)) reached = '/';
    }
  }
  return [...links, reached];
}

function linkTarget(path: string): string | undefined {
  try {
    // Asking first is quicker than the error for what is no link.
    return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(path) : undefined;
  } catch {
    return undefined;
  }
}
