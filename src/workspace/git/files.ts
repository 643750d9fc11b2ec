import type { BigIntStats } from 'node:fs';
import * as fs from 'node:fs';
import { codeOf } from '../../errors.ts';
import { ifPresent } from '../../system/files.ts';
import { childOf, lineage, listNames, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../../system/pinned.ts';

const { O_APPEND, O_CREAT, O_NOFOLLOW, O_NONBLOCK, O_WRONLY } = fs.constants;
const MAX_BYTES = 1024 ** 2;
const MAX_FILES = 200_000;

export interface SwapOptions {
  /** Asked while the lock is held. It may do more under that lock. */
  isUnchanged(): boolean;
  /** In seconds. */
  modified?: number;
}

/** A git directory whose content may be hostile: no link is followed, only ordinary files are opened, all is bounded. */
export class GitFiles {
  readonly path: string;
  readonly #writer: string;

  /** `writer` tells one sandbox's drafts from another's. */
  constructor(path: string, writer = '') {
    this.path = path;
    this.#writer = writer;
  }

  at(path: string): GitFiles {
    return new GitFiles(childOf(this.path, path), this.#writer);
  }

  #beside<T>(path: string, needed: number, use: (file: string | Buffer, directory: string) => T): T {
    const whole = childOf(this.path, path);
    return inDirectory(parentOf(whole), '', needed, (handle) => use(native(`${handle}/${nameOf(whole)}`), handle));
  }

  stats(path: string): BigIntStats | undefined {
    return ifReachable(() =>
      this.#beside(path, LIST, (file) => fs.lstatSync(file, { bigint: true, throwIfNoEntry: false })),
    );
  }

  kind(path: string): 'file' | 'directory' | 'other' | undefined {
    const stats = this.stats(path);
    return stats && (stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : 'other');
  }

  /** Differs whenever the file does. */
  stamp(path: string): string {
    const stats = this.stats(path);
    return stats ? `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.ctimeNs}` : '';
  }

  use<T>(path: string, use: (fd: number, stats: fs.Stats) => T): T {
    return this.#beside(path, LIST, (_, directory) => withFile(directory, nameOf(path), use));
  }

  /** Undefined only if the file is missing. Anything else that is amiss throws. */
  read(path: string, limit = MAX_BYTES): Buffer | undefined {
    try {
      return ifPresent(() =>
        this.use(path, (fd, { size }) => {
          if (size > limit) throw new Error(`${path} is too large`);
          const bytes = Buffer.allocUnsafe(size);
          return bytes.subarray(0, fs.readSync(fd, bytes));
        }),
      );
    } catch (error) {
      throw codeOf(error) === 'ESTALE' ? new Error(`${path} is not an ordinary file`) : error;
    }
  }

  /** For where a file that is odd is as good as none. */
  text(path: string, limit = MAX_BYTES): string | undefined {
    try {
      return this.read(path, limit)?.toString();
    } catch {
      return undefined;
    }
  }

  names(path: string): string[] {
    const names = ifPresent(() => inDirectory(this.path, path, LIST, listNames)) ?? [];
    if (names.length > MAX_FILES) throw new Error(`${path} has too many files`);
    return names.sort();
  }

  /** All below a directory that is no directory itself. */
  walk(path: string): string[] {
    const [found, directories]: [string[], string[]] = [[], [path]];
    for (const directory of directories) {
      const list = (handle: string) => fs.readdirSync(handle, { withFileTypes: true });
      for (const child of ifPresent(() => inDirectory(this.path, directory, LIST, list)) ?? []) {
        (child.isDirectory() ? directories : found).push(childOf(directory, child.name));
      }
      if (found.length + directories.length > MAX_FILES) throw new Error(`${path} has too many files`);
    }
    return found.sort();
  }

  /** With `isForced`, whatever is in the way goes. */
  makeDirectory(path: string, isForced = false): void {
    for (const step of lineage(path).reverse()) {
      const kind = this.kind(step);
      if (kind === 'directory') continue;
      if (kind && isForced) this.remove(step);
      this.#beside(step, WRITE, (file) => fs.mkdirSync(file));
    }
  }

  remove(path: string): void {
    const isDirectory = this.kind(path) === 'directory';
    if (isDirectory) for (const name of this.names(path)) this.remove(childOf(path, name));
    ifPresent(() => this.#beside(path, WRITE, isDirectory ? (file) => fs.rmdirSync(file) : fs.unlinkSync));
  }

  removeIfEmpty(path: string): void {
    if (this.kind(path) !== 'directory') return;
    for (const name of this.names(path)) this.removeIfEmpty(childOf(path, name));
    if (this.names(path).length === 0) ifReachable(() => this.#beside(path, WRITE, (file) => fs.rmdirSync(file)));
  }

  /** Within one directory. */
  rename(path: string, name: string): void {
    this.#beside(path, WRITE, (file, directory) => fs.renameSync(file, native(`${directory}/${name}`)));
  }

  append(path: string, line: string): void {
    this.makeDirectory(parentOf(path));
    if ((this.kind(path) ?? 'file') !== 'file') return;
    const flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK;
    const fd = this.#beside(path, WRITE, (file) => fs.openSync(file, flags, 0o666));
    try {
      if (fs.fstatSync(fd).isFile()) fs.writeSync(fd, line);
    } finally {
      fs.closeSync(fd);
    }
  }

  /** For files that git takes no lock for. One that is already so is left alone. */
  write(path: string, content: string | Buffer): void {
    if (this.text(path) === content) return;
    if (this.kind(path) === 'directory') this.remove(path);
    this.#withDraft(path, content, (draft, file) => fs.renameSync(draft, file));
  }

  /** Replaces or deletes a file under git's lock for it. False if the lock is taken, or the file has changed. */
  swap(path: string, content: string | Buffer | undefined, { isUnchanged, modified }: SwapOptions): boolean {
    return this.#withDraft(path, content ?? '', (draft, file, lock) => {
      if (modified !== undefined) fs.lutimesSync(draft, modified, modified);
      if (!takeLock(draft, lock)) return false;
      let isHeld = true;
      try {
        if (!isUnchanged()) return false;
        if (content === undefined) ifPresent(() => fs.unlinkSync(file));
        else fs.renameSync(lock, file);
        isHeld = content === undefined;
        return true;
      } finally {
        if (isHeld) fs.unlinkSync(lock);
      }
    });
  }

  #withDraft<T>(
    path: string,
    content: string | Buffer,
    use: (draft: string, file: fs.PathLike, lock: fs.PathLike) => T,
  ): T {
    this.makeDirectory(parentOf(path));
    return this.#beside(path, WRITE, (file, directory) => {
      // git passes over a name that ends so, even among refs.
      const draft = `${directory}/.lea-${this.#writer}-${Buffer.from(nameOf(path)).toString('hex', 0, 40)}.lock`;
      const lock = native(`${directory}/${nameOf(path)}.lock`);
      const left = fs.lstatSync(draft, { throwIfNoEntry: false });
      // A lock that is the same file as a draft was left by a lea that died, and by nobody else.
      if (left && left.ino === fs.lstatSync(lock, { throwIfNoEntry: false })?.ino) fs.unlinkSync(lock);
      if (left) fs.unlinkSync(draft);
      try {
        fs.writeFileSync(draft, content, { flag: 'wx' });
        return use(draft, file, lock);
      } finally {
        ifPresent(() => fs.unlinkSync(draft));
      }
    });
  }
}

/** The lock appears with its content, so it is held only for a check and a rename. */
function takeLock(draft: string, lock: fs.PathLike): boolean {
  try {
    try {
      fs.linkSync(draft, lock);
    } catch (error) {
      if (codeOf(error) === 'EEXIST') throw error;
      // The file system has no hard links.
      fs.closeSync(fs.openSync(lock, 'wx'));
      fs.renameSync(draft, lock);
    }
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}
