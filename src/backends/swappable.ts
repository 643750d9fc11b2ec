import { join, relative } from 'node:path';
import { isWithin } from '../policy/paths.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';

/** The host's paths that are looked up to make these mounts, and that a sandbox may be able to redirect. */
export function swappablePaths(mounts: Mount[], state: string): string[] {
  const targets = mounts.flatMap(({ target }, index) => {
    const holder = mounts.findLast((other, at) => at < index && isWithin(target, other.target));
    return holder ? join(holder.source, relative(holder.target, target)) : [];
  });
  return swappable([...mounts.map(({ source }) => source), ...targets], mounts, state);
}

/** The same for mounts that join `earlier` ones. Their targets are opened inside, following no link. */
export function swappableSources(mounts: Mount[], earlier: Mount[], state: string): string[] {
  const sources = mounts.map(({ source }) => source);
  return swappable(sources, [...earlier, ...mounts], state);
}

/** Of lea's state, a sandbox can change only what is inside a directory that it was given. */
function swappable(paths: string[], mounts: Mount[], state: string): string[] {
  const given = mounts.filter(({ source, writable }) => writable && isWithin(source, state));
  const isGiven = (path: string) => given.some(({ source }) => path !== source && isWithin(path, source));
  return [...new Set(paths)].filter((path) => !isWithin(path, state) || isGiven(path));
}
