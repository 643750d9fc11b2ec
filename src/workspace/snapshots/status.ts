import { createHash } from 'node:crypto';
import { lstatSync, type Stats } from 'node:fs';
import { childOf, listNames, native } from '../../system/names.ts';
import { isInGit } from './git-files.ts';

/** File times are coarse, so a file changed this lately could change again and keep them. */
export const SETTLING_MS = 2_000;
const MAYBE = { throwIfNoEntry: false };

/** The part of a file's status that snapshots use. A scan holds one for every file. */
export interface Status extends Pick<Stats, 'ino' | 'size' | 'mode' | 'uid' | 'gid' | 'mtimeMs' | 'ctimeMs'> {
  name: string;
  kind: 'file' | 'link' | 'directory' | 'special';
  born: number;
}

export function statusOf(name: string, stats: Stats): Status {
  const { ino, size, uid, gid, mtimeMs, ctimeMs, birthtimeMs } = stats;
  const kind = stats.isFile()
    ? 'file'
    : stats.isDirectory()
      ? 'directory'
      : stats.isSymbolicLink()
        ? 'link'
        : 'special';
  return { name, kind, ino, size, mode: stats.mode & 0o7777, uid, gid, mtimeMs, ctimeMs, born: birthtimeMs };
}

export function statusIn(directory: string, name: string): Status | undefined {
  const stats = lstatSync(native(`${directory}/${name}`), MAYBE);
  return stats && statusOf(name, stats);
}

/** What the directory at `path` holds, read through its handle. */
export function listStatuses(handle: string, path: string): Status[] {
  // Put back, a lock would stop git.
  const isLock = (name: string) => name.endsWith('.lock') && isInGit(childOf(path, name));
  return listNames(handle).flatMap((name) => (isLock(name) ? [] : (statusIn(handle, name) ?? [])));
}

/** A number alone is soon given to another file. Not every file system tells when a file was born. */
export function inodeOf({ ino, born }: Status): string | undefined {
  return born > 0 ? `${ino}@${Math.floor(born)}` : undefined;
}

export function wasBornBefore(inode: string | undefined, time: number): boolean {
  return Number(inode?.split('@')[1]) < time;
}

/** Differs once any of the files has changed, since no program can set a ctime. Recent files have none. */
export function stampOf(files: Status[], now: number): string | undefined {
  const numbers = new Float64Array(files.length * 4);
  let names = '';
  let at = 0;
  for (const file of files) {
    if (file.ctimeMs > now - SETTLING_MS) return undefined;
    names += `${file.name}/`;
    numbers[at++] = file.ino;
    numbers[at++] = file.size;
    numbers[at++] = file.mtimeMs;
    numbers[at++] = file.ctimeMs;
  }
  return createHash('sha256').update(names, 'utf16le').update(numbers).digest('base64').slice(0, 22);
}
