import { createHash } from 'node:crypto';
import {
  closeSync,
  constants,
  copyFileSync,
  existsSync,
  fchmodSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import type { ZodType } from 'zod';
import { DiskFull, isDiskFull, LeaError } from '../../errors.ts';
import { ifPresent, namesIn, parseStored, writeAtomic } from '../../system/files.ts';
import { type Entry, listingSchema, type Tree, treeSchema } from './format.ts';

const CHUNK = 1 << 20;
const ZEROS = Buffer.alloc(CHUNK);
/** Below this a copy costs no more than a reflink. */
export const WORTH_CLONING = 64 * 1024;

/** Content, kept once under its SHA-256. Whoever writes or sweeps holds the snapshots' lock. */
export class Objects {
  readonly directory: string;
  readonly #inMemory: Map<string, Buffer> | undefined;

  /** A `temporary` one reads the directory, and keeps what is put in memory. */
  constructor(directory: string, { temporary = false } = {}) {
    this.directory = directory;
    this.#inMemory = temporary ? new Map() : undefined;
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  }

  put(bytes: Buffer): string {
    const hash = createHash('sha256').update(bytes).digest('hex');
    if (this.#inMemory?.set(hash, bytes)) return hash;
    const path = this.#path(hash);
    if (!existsSync(path)) create(path, bytes);
    else if (!this.hasSize(hash, bytes.length) || !readFileSync(path).equals(bytes)) writeAtomic(path, bytes);
    return hash;
  }

  putValue(value: Tree | { version: 1; entries: Entry[] }): string {
    return this.put(Buffer.from(JSON.stringify(value)));
  }

  /** Takes at most `size` bytes, so that a file which keeps growing has an end. */
  putFile(fd: number, size: number): string {
    if (size <= WORTH_CLONING || this.#inMemory) {
      const bytes = Buffer.allocUnsafe(size);
      return this.put(bytes.subarray(0, readSync(fd, bytes)));
    }
    const draft = this.#path('draft');
    const copy = openSync(draft, 'w+', 0o600);
    try {
      const isClone = clone(`/proc/self/fd/${fd}`, copy);
      if (isClone) ftruncateSync(copy, size);
      const hash = isClone ? pour(copy, size, undefined) : pour(fd, size, copy);
      renameSync(draft, this.#path(hash));
      return hash;
    } finally {
      closeSync(copy);
      rmSync(draft, { force: true });
    }
  }

  /** The name that a file's content would have. */
  hashFile(fd: number, size: number): string {
    return pour(fd, size, undefined);
  }

  /** Knowing the `size` of a small one spares asking for it. */
  read(hash: string, size?: number): Buffer {
    const whole = () => (size === undefined ? readFileSync(this.#path(hash)) : this.readStart(hash, size));
    const bytes = this.#inMemory?.get(hash) ?? ifPresent(whole);
    if (!bytes || createHash('sha256').update(bytes).digest('hex') !== hash) throw this.#damaged(hash);
    return bytes;
  }

  /** The first bytes, unchecked. */
  readStart(hash: string, length: number): Buffer {
    const fd = ifPresent(() => openSync(this.#path(hash), 'r'));
    if (fd === undefined) throw this.#damaged(hash);
    try {
      const bytes = Buffer.allocUnsafe(length);
      return bytes.subarray(0, readSync(fd, bytes));
    } finally {
      closeSync(fd);
    }
  }

  /** A power cut can leave a file short. */
  hasSize(hash: string, size: number): boolean {
    return statSync(this.#path(hash), { throwIfNoEntry: false })?.size === size;
  }

  isIntact(hash: string): boolean {
    return ifIntact(() => this.copyTo(hash, undefined) ?? true) ?? false;
  }

  copyTo(hash: string, target: number | undefined): void {
    const fd = ifPresent(() => openSync(this.#path(hash), 'r'));
    if (fd === undefined) throw this.#damaged(hash);
    try {
      const copy = target === undefined || clone(this.#path(hash), target) ? undefined : target;
      if (pour(fd, statSync(this.#path(hash)).size, copy) !== hash) throw this.#damaged(hash);
    } finally {
      closeSync(fd);
    }
  }

  tree(hash: string): Tree {
    return this.#parse(hash, treeSchema);
  }

  entries(listing: string): Entry[] {
    return this.#parse(listing, listingSchema).entries;
  }

  keepOnly(wanted: Set<string>): void {
    for (const name of namesIn(this.directory)) if (!wanted.has(name)) rmSync(this.#path(name));
  }

  #parse<T>(hash: string, schema: ZodType<T>): T {
    const value = parseStored(this.read(hash).toString(), schema);
    if (value === undefined) throw this.#damaged(hash);
    return value;
  }

  #path(name: string): string {
    return `${this.directory}/${name}`;
  }

  #damaged(hash: string): LeaError {
    const cause = `${this.#path(hash)}, a part of a snapshot, is missing or damaged.`;
    return new LeaError(cause, 'Choose another snapshot with --to. List them with: lea snapshots');
  }
}

/** What `read` gives, unless it meets a damaged object. */
export function ifIntact<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof LeaError) return undefined;
    throw error;
  }
}

/** A draft's rename would cost as much again. If lea dies halfway, the next `put` sees the difference and mends it. */
function create(path: string, bytes: Buffer): void {
  try {
    writeFileSync(path, bytes, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    rmSync(path, { force: true });
    throw isDiskFull(error) ? new DiskFull(path) : error;
  }
}

/** Makes a reflink, which shares the disk's blocks until one side changes. Tells whether the file system could. */
function clone(source: string, target: number): boolean {
  if (process.platform !== 'linux') return false;
  try {
    copyFileSync(source, `/proc/self/fd/${target}`, constants.COPYFILE_FICLONE_FORCE);
    return true;
  } catch {
    return false;
  } finally {
    // Even a failed try gives it the source's mode.
    fchmodSync(target, 0o600);
  }
}

/** Copies up to `size` bytes, and gives their hash. Long runs of zeros become holes. */
function pour(source: number, size: number, target: number | undefined): string {
  const hash = createHash('sha256');
  const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK));
  let at = 0;
  while (at < size) {
    const chunk = buffer.subarray(0, readSync(source, buffer, 0, Math.min(size - at, CHUNK), at));
    if (chunk.length === 0) break;
    hash.update(chunk);
    if (target !== undefined && !chunk.equals(ZEROS)) {
      for (let done = 0; done < chunk.length; ) done += writeSync(target, chunk, done, chunk.length - done, at + done);
    }
    at += chunk.length;
  }
  if (target !== undefined) ftruncateSync(target, at);
  return hash.digest('hex');
}
