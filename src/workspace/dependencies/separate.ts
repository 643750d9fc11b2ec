import { randomBytes } from 'node:crypto';
import { constants, copyFileSync, lstatSync, lutimesSync, renameSync, rmSync } from 'node:fs';
import { entriesOf } from '../listing.ts';
import { childOf, native } from '../snapshots/names.ts';
import { ifReachable, inDirectory, WRITE, withFile } from '../snapshots/pinned.ts';
import { pacer } from '../snapshots/walk.ts';

/*
 * pnpm and uv install by hard links to the user's own store. A run that wrote to such a file would change the store,
 * and with it every other project that has the package.
 */

/** pnpm links a package of the workspace to its source, so that edits show in both. Not so an archive, or one outside. */
const LINKED_TO_SOURCE = /(^|\/)node_modules\/\.pnpm\/[^/]+@file\+(?!\.\.|.*\.t(gz|ar))[^/]*$/;

/** Puts a copy in the place of each file below `top` that has another name. Gives those that it had to leave. */
export async function separateFiles(workspace: string, top: string): Promise<string[]> {
  const [pending, left]: [string[], string[]] = [[top], []];
  const breathe = pacer();
  for (const directory of pending) {
    const visit = (handle: string) => {
      for (const [name, isDirectory] of entriesOf(handle)) {
        const path = childOf(directory, name);
        if (isDirectory && !LINKED_TO_SOURCE.test(path)) pending.push(path);
        if (isDirectory || !isExposed(handle, name) || ifReachable(() => separate(handle, name))) continue;
        // A run may have deleted it meanwhile.
        if (isExposed(handle, name)) left.push(path);
      }
    };
    ifReachable(() => inDirectory(workspace, directory, WRITE, visit));
    await breathe();
  }
  return left;
}

/** Whether it has another name, and a run could write it. */
function isExposed(directory: string, name: string): boolean {
  const stats = lstatSync(native(`${directory}/${name}`), { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.nlink < 2) return false;
  return stats.uid === process.getuid?.() || (stats.mode & 0o022) !== 0;
}

/** Times are kept, since build tools and Python's caches go by them. */
function separate(directory: string, name: string): true {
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
