import { resolve } from 'node:path';
import { expandHome } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';

/** A directory that the user has asked to see inside, before its links are resolved. */
export interface ListedMount {
  path: string;
  writable: boolean;
}

/** Reads `PATH[:ro|:rw]`. */
export function parseMount(text: string, cwd: string, home: string): ListedMount {
  const path = text.replace(/:r[ow]$/, '');
  if (path === '') throw new LeaError('--mount needs a directory.', 'Give PATH, PATH:ro or PATH:rw.', 'usage');
  return { path: resolve(cwd, expandHome(path, home)), writable: text.endsWith(':rw') };
}

export function formatMount({ path, writable }: ListedMount): string {
  return `${path}:${writable ? 'rw' : 'ro'}`;
}
