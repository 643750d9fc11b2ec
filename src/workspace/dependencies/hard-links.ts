import { randomBytes } from 'node:crypto';
import { constants, copyFileSync, lstatSync, lutimesSync, renameSync, rmSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { childOf, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../../system/pinned.ts';
import { entriesOf } from '../listing.ts';

/*
 * pnpm, Bun, uv and conda install by hard links to the user's own store. A run that wrote to such a file would change
 * the store, and with it every other project that has the package. Paths are from the workspace's root.
 */

const MARK = /(^|\/)(node_modules|pyvenv\.cfg|conda-meta|[^/]+\.dist-info)$/;
const SHALLOW = /^(\.pnpm|\.bun|\.deno|@[^/]+|conda-meta|bin|lib(\/(python|pypy)[^/]*(\/site-packages)?)?)$/;
/** pnpm links a package of the workspace to its source, so that edits show in both. Not so an archive, or one outside. */
const LINKED_TO_SOURCE = /(^|\/)node_modules\/\.pnpm\/[^/]+@file\+(?!\.\.|.*\.t(gz|ar))[^/]*$/;

/** The directory of installed packages that this name is, or marks. */
export function installMarkedBy(path: string): string | undefined {
  const mark = MARK.exec(path)?.[2];
  return mark && (mark === 'node_modules' ? path : parentOf(path));
}

/** Of a path within such a directory: whether packages are added right in it, or on the way. */
export function takesPackages(path: string): boolean {
  return SHALLOW.test(path);
}

/** The files at or below `top` that have another name, and that a run could write. */
export async function* linkedFiles(workspace: string, top: string, skips: (path: string) => boolean) {
  if (isLinked(workspace, top) && !skips(top)) yield top;
  const pending = [top];
  for (const directory of pending) {
    if (LINKED_TO_SOURCE.test(directory) || nameOf(directory) === '.git' || skips(directory)) continue;
    const list = (handle: string) =>
      entriesOf(handle).flatMap(([name, isDirectory]) => {
        if (isDirectory) pending.push(childOf(directory, name));
        return !isDirectory && isExposed(handle, name) ? childOf(directory, name) : [];
      });
    yield* (ifReachable(() => inDirectory(workspace, directory, LIST, list)) ?? []).filter((path) => !skips(path));
    await nextTurn();
  }
}

/** Puts a copy in the file's place. False if it is still linked. */
export function separate(workspace: string, path: string): boolean {
  const replace = (handle: string) => replaceByCopy(handle, nameOf(path));
  // The package manager may have moved it meanwhile.
  return ifReachable(() => inDirectory(workspace, parentOf(path), WRITE, replace)) ?? !isLinked(workspace, path);
}

function isLinked(workspace: string, path: string): boolean {
  const look = (handle: string) => isExposed(handle, nameOf(path));
  return ifReachable(() => inDirectory(workspace, parentOf(path), LIST, look)) ?? false;
}

function isExposed(directory: string, name: string): boolean {
  const stats = lstatSync(native(`${directory}/${name}`), { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.nlink < 2) return false;
  return stats.uid === process.getuid?.() || (stats.mode & 0o022) !== 0;
}

/** Times are kept, since build tools and Python's caches go by them. */
function replaceByCopy(directory: string, name: string): true {
  const draft = native(`${directory}/.lea-${randomBytes(6).toString('hex')}`);
  try {
    withFile(directory, name, (fd, { atimeMs, mtimeMs }) => {
      copyFileSync(`/dev/fd/${fd}`, draft, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      lutimesSync(draft, atimeMs / 1000, mtimeMs / 1000);
    });
    renameSync(draft, native(`${directory}/${name}`));
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
  return true;
}
