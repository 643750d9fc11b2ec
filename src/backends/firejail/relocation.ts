import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';

/** Where each of lea's paths is on this backend, by its usual name. */
export type Moves = Record<string, string>;

/** Every guest has a /dev/shm of its own, and the path is short enough for sockets. */
export const SCRATCH = '/dev/shm/lea';

/**
 * Firejail shows a directory only at the path that it has on the host. So lea's directories stay where they are, and
 * the files that lea writes for the sandbox, named in `copies`, go under `tree`.
 */
export function planMoves(mounts: Mount[], copies: string[], tree: string): Moves {
  const own = mounts.filter(({ target }) => isWithin(target, INSIDE.root));
  const tops = copies.flatMap((path) => /^\/lea\/[^/]+|^\/etc\/[^/]+\/lea[^/]*/.exec(path)?.[0] ?? []);
  return {
    ...Object.fromEntries(own.map(({ source, target }) => [target, source])),
    ...Object.fromEntries(tops.map((path) => [path, `${tree}${path}`])),
    [INSIDE.run]: SCRATCH,
    [INSIDE.sockets]: `${SCRATCH}/sockets`,
  };
}

/** Rewrites the paths that start with a moved one. */
export function relocate(text: string, moves: Moves): string {
  return text.replace(/(?<![\w.~/-])(?:\/lea|\/etc\/[\w-]+)\/[\w-]+(?:\.[\w-]+)*/g, (path) => moves[path] ?? path);
}
