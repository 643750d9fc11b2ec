import { readlinkSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { codeOf } from '../errors.ts';

const MOST_LINKS = 40;
const NOT_A_LINK = ['EINVAL', 'ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];

/**
 * Where a path in a sandbox leads, whether or not anything is there yet. Undefined when that cannot be told.
 * `locate` says where this process sees a file of the sandbox, if it does.
 */
export function followLinks(path: string, locate = (own: string): string | undefined => own): string | undefined {
  const remaining = path.split('/');
  let reached = '/';
  let links = 0;
  try {
    for (let part = remaining.shift(); part !== undefined; part = remaining.shift()) {
      const next = join(reached, part);
      const target = linkTarget(locate(next));
      if (target === undefined) {
        reached = next;
      } else {
        if (++links > MOST_LINKS) return undefined;
        remaining.unshift(...target.split('/'));
        if (isAbsolute(target)) reached = '/';
      }
    }
    return reached;
  } catch {
    return undefined;
  }
}

function linkTarget(path: string | undefined): string | undefined {
  try {
    return path === undefined ? undefined : readlinkSync(path);
  } catch (error) {
    if (NOT_A_LINK.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}
