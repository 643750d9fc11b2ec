import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  fchmodSync,
  mkdirSync,
  openSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { childOf, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, withFile } from '../../system/pinned.ts';
import { pacer } from '../../system/waiting.ts';
import { removeAll } from '../held/trees.ts';
import { entriesOf } from '../listing.ts';
import type { Tree } from '../snapshots/format.ts';
import { type Objects, WORTH_CLONING } from '../snapshots/objects.ts';
import { statusIn } from '../snapshots/status.ts';

/* Fills directories in which nothing runs yet. A run may be changing what they are filled from. */

/** `search` looks in a directory, and makes it only if something there is taken. */
export type Choice = 'take' | 'search' | 'skip';

/** Writes a tree's files. They are just what was stored, however the workspace has changed since. */
export async function writeTree(objects: Objects, { folders }: Tree, root: string): Promise<void> {
  const breathe = pacer();
  for (const { path, listing } of folders) {
    const directory = childOf(root, path);
    mkdirSync(native(directory), { recursive: true });
    for (const { name, kind, content, size, mode } of objects.entries(listing)) {
      const file = native(`${directory}/${name}`);
      if (kind === 'link') symlinkSync(objects.read(content), file);
      else if (size <= WORTH_CLONING)
        writeFileSync(file, objects.read(content, size), { flag: 'wx', mode: mode & 0o777 });
      else {
        const fd = openSync(file, 'wx');
        try {
          objects.copyTo(content, fd);
          fchmodSync(fd, mode & 0o777);
        } finally {
          closeSync(fd);
        }
      }
    }
    await breathe();
  }
}

/**
 * Copies a file or a directory to a place that is free, with reflinks where there are any. `choose` gets paths from
 * `source`. Times are kept, since build tools go by them. Gives what could not be read.
 */
export async function copyAll(
  source: string,
  target: string,
  choose: (path: string, isDirectory: boolean) => Choice = () => 'take',
): Promise<string[]> {
  const [pending, unread]: [string[], string[]] = [[], []];
  const made = new Set<string>();
  const visit = (handle: string, name: string, path: string, isDirectory: boolean) => {
    const [choice, to] = [choose(path, isDirectory), childOf(target, path)];
    if (isDirectory && choice !== 'skip') pending.push(path);
    if (choice !== 'take') return;
    const directory = isDirectory ? to : parentOf(to);
    if (!made.has(directory)) mkdirSync(native(directory), { recursive: true });
    made.add(directory);
    if (!isDirectory && !ifReachable(() => copyFile(handle, name, to))) unread.push(path);
  };
  ifReachable(() =>
    inDirectory('', parentOf(source), LIST, (handle) => {
      const status = statusIn(handle, nameOf(source));
      if (status) visit(handle, status.name, '', status.kind === 'directory');
    }),
  );
  const breathe = pacer();
  for (const directory of pending) {
    const list = (handle: string) =>
      entriesOf(handle).map(([name, isDirectory]) => visit(handle, name, childOf(directory, name), isDirectory));
    if (!ifReachable(() => inDirectory(source, directory, LIST, list))) unread.push(directory);
    await breathe();
  }
  return unread;
}

/** A socket or a pipe is passed over. */
function copyFile(directory: string, name: string, to: string): true {
  const kind = statusIn(directory, name)?.kind;
  if (kind === 'link') symlinkSync(readlinkSync(native(`${directory}/${name}`), 'buffer'), native(to));
  if (kind !== 'file') return true;
  withFile(directory, name, (fd, { mode, atimeMs, mtimeMs }) => {
    copyFileSync(`/dev/fd/${fd}`, native(to), constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    if (mode & 0o7000) chmodSync(native(to), mode & 0o777);
    utimesSync(native(to), atimeMs / 1000, mtimeMs / 1000);
  });
  return true;
}

/** For where nothing runs any more. Tools such as Go make their directories read-only. */
export function removeCopy(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    removeAll(path);
  }
}
