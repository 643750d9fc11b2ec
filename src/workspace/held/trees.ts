import {
  closeSync,
  constants,
  fchmodSync,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  readSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { LeaError } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { childOf, lineage, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../../system/pinned.ts';
import { entriesOf, statusAt } from '../listing.ts';

/* Small trees, read whole and written file by file. A run may be changing one meanwhile, so no link is followed. */

export const MAX_FILES = 10_000;
export const MAX_BYTES = 64 << 20;
const { O_WRONLY, O_CREAT, O_TRUNC, O_NOFOLLOW, O_NONBLOCK } = constants;

export interface Item {
  /** As git has them: a file, a program or a link. */
  kind: 'file' | 'program' | 'link';
  content: Buffer;
}

export const EMPTY: Item = { kind: 'file', content: Buffer.alloc(0) };

/** By their paths from its root. A root that is no directory is there as the empty path. */
export type Tree = Map<string, Item>;

export class TooLarge extends LeaError {
  constructor(root: string) {
    const limit = `${MAX_FILES} files or ${MAX_BYTES >> 20} MiB`;
    super(`${plainText(root)} is too large to hold, at over ${limit}.`, 'Make an exception for it in workspace.hold.');
  }
}

export function unlessTooLarge<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof TooLarge) return undefined;
    throw error;
  }
}

export function isSame(one: Item | undefined, other: Item | undefined): boolean {
  return one && other ? one.kind === other.kind && one.content.equals(other.content) : one === other;
}

export function readTree(root: string, skips: (name: string) => boolean = () => false): Tree {
  const tree: Tree = new Map();
  let [files, bytes] = [0, 0];
  const visit = (handle: string, entry: string, name: string) => {
    const stats = lstatSync(native(`${handle}/${entry}`));
    bytes += stats.isFile() ? stats.size : 0;
    if (++files > MAX_FILES || bytes > MAX_BYTES) throw new TooLarge(root);
    if (stats.isDirectory()) pending.push(name);
    else if (stats.isSymbolicLink()) {
      tree.set(name, { kind: 'link', content: readlinkSync(native(`${handle}/${entry}`), 'buffer') });
    } else if (stats.isFile()) {
      const content = Buffer.alloc(stats.size);
      const length = withFile(handle, entry, (fd) => readSync(fd, content));
      tree.set(name, { kind: stats.mode & 0o100 ? 'program' : 'file', content: content.subarray(0, length) });
    }
  };
  const pending: string[] = [];
  ifReachable(() => inDirectory('', parentOf(root), LIST, (handle) => visit(handle, nameOf(root), '')));
  for (const directory of pending) {
    ifReachable(() =>
      inDirectory(root, directory, LIST, (handle) => {
        for (const [entry] of entriesOf(handle)) {
          const name = childOf(directory, entry);
          if (!skips(name)) ifReachable(() => visit(handle, entry, name));
        }
      }),
    );
  }
  return tree;
}

/** A file is rewritten in place, since a mount belongs to the file and not to its name. */
export function writeItem(root: string, name: string, item: Item | undefined): void {
  const path = childOf(root, name);
  if (!item) {
    removeItem(root, name);
    return;
  }
  for (const above of name === '' ? [] : lineage(parentOf(name)).reverse()) makeDirectory(childOf(root, above));
  const stats = statusAt(path);
  const isReused = stats?.isFile() && item.kind !== 'link' && stats.nlink === 1n && (stats.mode & 0o200n) !== 0n;
  if (stats && !isReused) removeAll(path);
  inDirectory('', parentOf(path), WRITE, (handle) => {
    const way = native(`${handle}/${nameOf(path)}`);
    if (item.kind === 'link') return symlinkSync(item.content, way);
    const fd = openSync(way, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK, 0o600);
    try {
      writeFileSync(fd, item.content);
      const access = Number(stats?.isFile() ? stats.mode & 0o666n : 0o644n);
      fchmodSync(fd, item.kind === 'program' ? access | ((access & 0o444) >> 2) : access);
    } finally {
      closeSync(fd);
    }
  });
}

/** Whatever else has the name gives way. */
export function makeDirectory(path: string): void {
  if (statusAt(path)?.isDirectory()) return;
  removeAll(path);
  inDirectory('', parentOf(path), WRITE, (handle) => mkdirSync(native(`${handle}/${nameOf(path)}`)));
}

/** Makes the first hundred of a tree's directories, without their files. */
export function copyDirectories(from: string, to: string): void {
  const pending = [''];
  for (const directory of pending) {
    makeDirectory(childOf(to, directory));
    const entries = ifReachable(() => inDirectory('', childOf(from, directory), LIST, entriesOf)) ?? [];
    const below = entries.flatMap(([name, isDirectory]) => (isDirectory ? childOf(directory, name) : []));
    pending.push(...below.slice(0, 100 - pending.length));
  }
}

export function removeAll(path: string): void {
  const stats = statusAt(path);
  if (!stats) return;
  const entries = stats.isDirectory() ? inDirectory('', path, LIST, entriesOf) : [];
  for (const [entry] of entries) removeAll(`${path}/${entry}`);
  remove(path, stats.isDirectory() ? rmdirSync : unlinkSync);
}

/** Tells whether it is gone. */
export function removeIfEmpty(path: string): boolean {
  const stats = statusAt(path);
  const isEmpty = stats?.isDirectory() ? inDirectory('', path, LIST, entriesOf).length === 0 : stats?.size === 0n;
  if (isEmpty) remove(path, stats?.isDirectory() ? rmdirSync : unlinkSync);
  return isEmpty || !stats;
}

/** With the directories that this leaves empty, below the root. */
function removeItem(root: string, name: string): void {
  if (statusAt(childOf(root, name))?.isDirectory() !== false) return;
  remove(childOf(root, name), unlinkSync);
  for (const above of lineage(name).slice(1, -1)) if (!removeIfEmpty(childOf(root, above))) return;
}

function remove(path: string, how: (way: string | Buffer) => void): void {
  inDirectory('', parentOf(path), WRITE, (handle) => how(native(`${handle}/${nameOf(path)}`)));
}
