import { lstatSync, readdirSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import view from '../../../config/host-view.json' with { type: 'json' };
import { isWithin } from '../../policy/paths.ts';
import { realPath } from '../../system/links.ts';

/** The directory above a `bin` may as well be the home, or a project with a `lib` of its own source. */
export function installationParts(prefix: string, home: string): string[] {
  const has = (name: string) => isPlain(join(prefix, name));
  const marked = Object.entries(view.partsByMarker).flatMap(([marker, parts]) => (has(marker) ? parts : []));
  const managed = /^\.[^./]/.test(relative(home, prefix));
  if (isUsersPrefix(prefix, home) || !(managed || marked.length > 0 || has('include') || has('pyvenv.cfg'))) return [];
  return [...view.installationParts, ...marked].map((name) => join(prefix, name));
}

/** ~/.local/share is where applications keep their data, logins included. */
export function isUsersPrefix(prefix: string, home: string): boolean {
  return isWithin(home, prefix) || basename(prefix) === '.local' || prefix === realPath(join(home, '.local'));
}

export function isPlain(path: string): boolean {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats !== undefined && (stats.isDirectory() || stats.isFile());
  } catch {
    return false;
  }
}

export function namesOrNone(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch {
    return [];
  }
}
