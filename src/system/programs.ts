import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { isWithin } from '../policy/paths.ts';
import { waypoints } from './links.ts';

export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** Looks for a program to run on the host. One that lies in a `hostile` directory, or links through one, is passed over. */
export function findProgram(name: string, searchPath: string, hostile: string[] = []): string | undefined {
  return searchPath
    .split(delimiter)
    .filter((directory) => isAbsolute(directory))
    .map((directory) => join(directory, name))
    .find((path) => isProgram(path) && !waypoints(path).some((point) => hostile.some((root) => isWithin(point, root))));
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
