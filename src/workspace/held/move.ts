import { closeSync, constants, cpSync, fstatSync, openSync, readSync, renameSync, watch } from 'node:fs';
import { codeOf } from '../../errors.ts';
import { namesIn } from '../../system/files.ts';
import { childOf, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../../system/pinned.ts';
import { entriesOf, statusAt } from '../listing.ts';
import {
  type Item,
  isSame,
  MAX_BYTES,
  makeDirectory,
  readTree,
  removeAll,
  removeIfEmpty,
  type Tree,
  writeItem,
} from './trees.ts';

/** A program is rarely still writing more than the last few of the files that it has made. */
const MOST_FOLLOWED = 64;
const [MOST_KEPT, MOST_KEPT_BYTES] = [100, 1 << 20];

/**
 * Moves files out of the workspace while a program may have them open, as in `generate > .mcp.json`. Across file
 * systems that program goes on writing to the deleted original, so what it writes is passed on.
 */
export class Mover {
  readonly #followed: (() => void)[] = [];

  /** Replaces what is at `to`. */
  move(from: string, to: string): void {
    removeAll(to);
    if (rename(from, to)) return;
    this.#copy(from, to);
    removeAll(from);
  }

  close(): void {
    for (const stop of this.#followed.splice(0)) stop();
  }

  #copy(from: string, to: string): void {
    if (statusAt(from)?.isDirectory()) makeDirectory(to);
    for (const [name, last] of readTree(from)) {
      writeItem(to, name, last);
      const path = childOf(from, name);
      const reopen = (handle: string) =>
        withFile(handle, nameOf(path), (fd) => openSync(`/dev/fd/${fd}`, constants.O_RDONLY));
      const fd = ifReachable(() => inDirectory('', parentOf(path), LIST, reopen));
      if (fd !== undefined) this.#followed.push(follow(fd, childOf(to, name), last));
      if (this.#followed.length > MOST_FOLLOWED) this.#followed.shift()?.();
    }
  }
}

/** Moves a tree of any size that nothing is using, and replaces nothing. Tells whether anything was moved. */
export function moveMissing(from: string, to: string): boolean {
  const [source, target] = [statusAt(from), statusAt(to)];
  if (source?.isDirectory() && target?.isDirectory()) {
    const entries = inDirectory('', from, LIST, entriesOf);
    return entries.filter(([name]) => moveMissing(`${from}/${name}`, `${to}/${name}`)).length > 0;
  }
  if (target || !statusAt(parentOf(to))?.isDirectory() || removeIfEmpty(from)) return false;
  if (rename(from, to)) return true;
  const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, force: false };
  inDirectory('', parentOf(to), WRITE, (handle) => cpSync(from, `${handle}/${nameOf(to)}`, options));
  removeAll(from);
  return true;
}

/** The user may have written it, and a run can overwrite the copy. */
export function keepTaken(directory: string, path: string, files: Tree): void {
  const root = `${directory}/${new Date().toISOString()}-${nameOf(path).slice(0, 50)}`;
  makeDirectory(directory);
  for (const [name, item] of files) if (item.content.length <= MOST_KEPT_BYTES) writeItem(root, name, item);
  for (const old of namesIn(directory).sort().slice(0, -MOST_KEPT)) removeAll(`${directory}/${old}`);
}

/** False where it takes a copy. */
export function rename(from: string, to: string): boolean {
  try {
    inDirectory('', parentOf(from), WRITE, (source) =>
      inDirectory('', parentOf(to), WRITE, (target) =>
        renameSync(native(`${source}/${nameOf(from)}`), native(`${target}/${nameOf(to)}`)),
      ),
    );
    return true;
  } catch (error) {
    if (codeOf(error) === 'EXDEV' || codeOf(error) === 'EACCES') return false;
    throw error;
  }
}

/** Until the call that it gives, or until the copy is changed through its new name. */
function follow(fd: number, target: string, copied: Item): () => void {
  let last = copied;
  const copy = () => {
    const content = Buffer.alloc(Math.min(fstatSync(fd).size, MAX_BYTES));
    const now = { ...last, content: content.subarray(0, readSync(fd, content, { position: 0 })) };
    if (isSame(now, last) || !isSame(readTree(target).get(''), last)) return;
    ifReachable(() => writeItem(target, '', now));
    last = now;
  };
  const passOn = () => {
    try {
      copy();
    } catch {
      // As on a full disk. The next write tries again.
    }
  };
  const watcher = watch(`/dev/fd/${fd}`, { persistent: false }, passOn).on('error', () => {});
  return () => {
    watcher.close();
    passOn();
    closeSync(fd);
  };
}
