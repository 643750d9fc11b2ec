import type { Stats } from 'node:fs';
import { chmodSync, closeSync, constants, fstatSync, openSync, readlinkSync, readSync, realpathSync } from 'node:fs';
import { codeOf } from '../errors.ts';
import { childOf, nameOf, native, parentOf } from './names.ts';

/*
 * A run can swap a directory for a link between a check and a use. Node has no openat, but on Linux the name
 * /proc/self/fd/N leads to what was opened, whatever has its path since. Elsewhere only the check is left.
 */

const IS_LINUX = process.platform === 'linux';
const O_PATH = 0o10000000;
const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = constants;

/** What a workspace can cause, by its permissions or by changing meanwhile. A full disk is not among them. */
const OUT_OF_REACH = ['EACCES', 'EPERM', 'ENOENT', 'ENOTDIR', 'ELOOP', 'ENAMETOOLONG', 'ESTALE', 'EINVAL'];

export const READ = 0o400;
export const LIST = 0o500;
export const WRITE = 0o700;

/** Calls `use` with a name that stays with what is at `path` now. No link is followed to get there. */
function pin<T>(path: string, use: (handle: string, stats: Stats) => T): T {
  const fd = openSync(native(path), (IS_LINUX ? O_PATH : O_RDONLY | O_NONBLOCK) | O_NOFOLLOW);
  try {
    return use(IS_LINUX ? `/proc/self/fd/${fd}` : path, fstatSync(fd));
  } finally {
    closeSync(fd);
  }
}

function replaced(path: string): Error {
  return Object.assign(new Error(`${path} was replaced while lea was at it`), { code: 'ESTALE' });
}

/** An owner who lacks a permission has it for as long as `use` takes. */
function borrowing<T>(handle: string, { mode, uid }: Stats, needed: number, use: () => T): T {
  if ((mode & needed) === needed || uid === 0 || uid !== process.getuid?.()) return use();
  chmodSync(native(handle), mode | needed);
  try {
    return use();
  } finally {
    chmodSync(native(handle), mode);
  }
}

/** Works in a directory of the workspace, through the handle that `use` is given. */
export function inDirectory<T>(root: string, path: string, needed: number, use: (handle: string) => T): T {
  const whole = childOf(root, path);
  let isReached = false;
  const enter = (way: string) =>
    pin(way, (handle, stats) => {
      isReached = true;
      const real = IS_LINUX ? readlinkSync(handle, 'buffer') : realpathSync.native(native(whole), 'buffer');
      if (!stats.isDirectory() || !real.equals(Buffer.from(native(whole)))) throw replaced(whole);
      return borrowing(handle, stats, needed, () => use(handle));
    });
  try {
    return enter(whole);
  } catch (error) {
    if (isReached || path === '' || codeOf(error) !== 'EACCES') throw error;
    return inDirectory(root, parentOf(path), LIST, (parent) => enter(`${parent}/${nameOf(path)}`));
  }
}

/** Opens only an ordinary file: a pipe would hang lea, and opening a device can act on it. */
export function withFile<T>(directory: string, name: string, use: (fd: number, stats: Stats) => T): T {
  return pin(`${directory}/${name}`, (handle, stats) => {
    if (!stats.isFile()) throw replaced(name);
    const fd = borrowing(handle, stats, READ, () => openSync(native(handle), O_RDONLY | O_NONBLOCK));
    try {
      return use(fd, stats);
    } finally {
      closeSync(fd);
    }
  });
}

/** A file of the workspace that is only advice, so one that is odd or too large counts as empty. */
export function readAdvice(root: string, path: string, limit: number): Buffer {
  try {
    return inDirectory(root, parentOf(path), LIST, (directory) =>
      withFile(directory, nameOf(path), (fd, { size }) => {
        const bytes = Buffer.allocUnsafe(size > limit ? 0 : size);
        return bytes.subarray(0, readSync(fd, bytes));
      }),
    );
  } catch {
    return Buffer.alloc(0);
  }
}

export function ifReachable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (OUT_OF_REACH.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}
