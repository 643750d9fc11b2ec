import { lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { LeaError } from '../errors.ts';
import { isWithin, overlaps } from '../policy/paths.ts';
import { realPath, waypoints } from '../system/links.ts';

/** The user's Dockerfile, and the files beside it. */
export interface BuildContext {
  path: string;
  /** The Dockerfile's name among `files`. */
  name: string;
  files: Record<string, Buffer>;
  executables: string[];
}

// It is read at every launch, to see whether it has changed.
const MAX_ENTRIES = 1000;
const MAX_MEGABYTES = 64;

export const OWN_DIRECTORY = 'Give the Dockerfile a directory of its own, such as ~/.config/lea/image.';

export function contextDirectory(dockerfile: string): string {
  return dirname(realPath(dockerfile));
}

/** A build runs with the engine's own network, so whoever can write its input has left the sandbox. */
export function refuseWritableDockerfile(dockerfile: string, writable: string[]): void {
  const [route, context] = [waypoints(dockerfile), contextDirectory(dockerfile)];
  const exposed = writable
    .map(realPath)
    .find((directory) => overlaps(context, directory) || route.some((point) => isWithin(point, directory)));
  if (exposed === undefined) return;
  const cause = `image.dockerfile: ${dockerfile} or its directory overlaps ${exposed}, which a sandbox can write.`;
  throw new LeaError(cause, OWN_DIRECTORY);
}

export function readBuildContext(path: string): BuildContext {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) {
    throw new LeaError(`image.dockerfile: ${path} is not a file.`, 'Correct the path with: lea config edit');
  }
  const root = contextDirectory(path);
  const refuse = (problem: string) => new LeaError(`image.dockerfile: ${root} ${problem}.`, OWN_DIRECTORY);
  const context: BuildContext = { path, name: basename(realPath(path)), files: {}, executables: [] };
  const names = readdirSync(root).sort();
  let bytes = 0;
  // The list grows as directories are opened.
  for (const name of names) {
    if (basename(name) === '.git') continue;
    if (name === '.dockerignore') throw refuse('has a .dockerignore, but lea would send the whole directory');
    const stats = lstatSync(join(root, name));
    bytes += stats.size;
    if (names.length > MAX_ENTRIES || bytes > MAX_MEGABYTES * 2 ** 20) {
      throw refuse(`holds more than ${MAX_ENTRIES} files or ${MAX_MEGABYTES} MB`);
    }
    if (stats.isDirectory()) {
      for (const child of readdirSync(join(root, name)).sort()) names.push(join(name, child));
      continue;
    }
    if (!stats.isFile()) throw refuse(`holds ${name}, which is a link or a special file`);
    context.files[name] = readFileSync(join(root, name));
    if (stats.mode & 0o100) context.executables.push(name);
  }
  return context;
}
