import { lstatSync, readSync, type Stats } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf, LeaError } from '../errors.ts';
import { listNames, native } from '../system/names.ts';
import { ifReachable, inDirectory, LIST, withFile } from '../system/pinned.ts';

/** A file that a build reads from the host. */
export interface InputFile {
  path: string;
  stats: Stats;
}

/** Whether to take an entry, given the parts of its path. */
export type Choice = (parts: string[], isDirectory: boolean) => boolean;

// A build's files are held in memory, and looked at by every launch.
const MAX_FILES = 20_000;
const MAX_MEGABYTES = 500;
const MAX_ENTRIES_SEEN = 200_000;
/** Many patterns for many files could take hours. */
const PATIENCE_MS = 60_000;

/** The chosen files in a directory. `advice` says how to leave one out. No link is followed, on the way there either. */
export function listFiles(root: string, chooses: Choice, advice: string): InputFile[] {
  const files: InputFile[] = [];
  const directories: string[][] = [[]];
  let [seen, bytes] = [0, 0];
  const deadline = performance.now() + PATIENCE_MS;
  // The list grows as directories are opened.
  for (const parent of directories) {
    entering(join(root, ...parent), (handle) => {
      for (const name of listNames(handle).sort()) {
        const [parts, stats] = [[...parent, name], lstatSync(native(`${handle}/${name}`))];
        if (++seen > MAX_ENTRIES_SEEN || performance.now() > deadline) {
          throw new LeaError(`${root} has too many files to look through for the image's build.`, advice);
        }
        if (name === '.git' || !chooses(parts, stats.isDirectory())) continue;
        const path = join(root, ...parts);
        if (stats.isDirectory()) directories.push(parts);
        else if (stats.isFile()) files.push({ path, stats });
        else throw new LeaError(`The image's build would read ${path}, which is a link or a special file.`, advice);
        bytes += stats.size;
        if (files.length > MAX_FILES || bytes > MAX_MEGABYTES * 2 ** 20) throw tooLarge(root, advice);
      }
    });
  }
  return files;
}

/** For several lists that make one build. */
export function requireBounded(files: InputFile[], advice: string): InputFile[] {
  const bytes = files.reduce((sum, { stats }) => sum + stats.size, 0);
  if (files.length > MAX_FILES || bytes > MAX_MEGABYTES * 2 ** 20) throw tooLarge('the host', advice);
  return files;
}

/** Undefined when nothing is there. */
export function findFile(path: string): InputFile | undefined {
  const stats = entering(dirname(path), (handle) =>
    ifReachable(() => lstatSync(native(`${handle}/${basename(path)}`))),
  );
  if (stats && !stats.isFile()) {
    throw new LeaError(`${path} is not a file, or is a link.`, "The image's build needs an ordinary file there.");
  }
  return stats && { path, stats };
}

/** No more than was there when it was listed. */
export function contentOf({ path, stats }: InputFile): Buffer {
  return entering(dirname(path), (handle) =>
    withFile(handle, basename(path), (fd) => {
      const bytes = Buffer.allocUnsafe(stats.size);
      return bytes.subarray(0, readSync(fd, bytes));
    }),
  );
}

function entering<T>(directory: string, use: (handle: string) => T): T {
  try {
    return inDirectory(directory, '', LIST, use);
  } catch (error) {
    const code = codeOf(error);
    if (error instanceof LeaError || code === undefined) throw error;
    const why = { ENOENT: 'it is not there', ESTALE: 'it is no directory, or a link leads to it' }[code] ?? code;
    throw new LeaError(
      `The image's build cannot read ${directory}: ${why}.`,
      'Check image.dockerfile, image.context and image.features with: lea config edit',
    );
  }
}

function tooLarge(place: string, advice: string): LeaError {
  return new LeaError(
    `The image's build would read more than ${MAX_FILES} files or ${MAX_MEGABYTES} MB from ${place}.`,
    advice,
  );
}
