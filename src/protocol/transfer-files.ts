import { createHash, type Hash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { codeOf } from '../errors.ts';
import { childOf, lineage, listNames, nameOf, native, parentOf } from '../system/names.ts';
import type { PathTable } from '../system/path-table.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../system/pinned.ts';
import { pacer } from '../system/waiting.ts';
import {
  ABSENT,
  CHUNK_BYTES,
  DIRECTORY,
  DRAFT,
  type Item,
  isDraft,
  isLog,
  MAX_FILE_BYTES,
  MAX_LOG_BYTES,
  pieceSchema,
  UNREADABLE,
  unlawful,
  type Wire,
  type Wish,
} from './transfer.ts';

/** File times are coarse, so a file changed this lately could change again and keep them. */
const SETTLING_MS = 2_000;
const MAYBE = { throwIfNoEntry: false };
const { O_APPEND, O_NOFOLLOW, O_NONBLOCK, O_WRONLY } = fs.constants;

/** What has been read of a file or link, or is still to be. */
export interface Content {
  stats: fs.Stats;
  chunks: Iterable<Buffer | undefined>;
}

/** An item that has arrived whole, and is not yet in its place. */
export interface Arrival {
  version: string;
  /** It replaces a directory only if that is empty. */
  install(): void;
}

/** One end's tree. It may be hostile and changing: no link is followed, and only ordinary files are opened. */
export class TreeFiles {
  readonly breathe = pacer();
  readonly #root: string;
  readonly #known: PathTable;

  /** `known` spares it from reading unchanged files. */
  constructor(root: string, known: PathTable) {
    this.#root = root;
    this.#known = known;
  }

  #beside<T>(path: string, needed: number, use: (file: string | Buffer, directory: string) => T): T {
    return inDirectory(this.#root, parentOf(path), needed, (handle) =>
      use(native(`${handle}/${nameOf(path)}`), handle),
    );
  }

  stats(path: string): fs.Stats | undefined {
    return ifReachable(() => this.#beside(path, LIST, (file) => fs.lstatSync(file, MAYBE)));
  }

  /** Whole paths. Unless it `onlyLooks`, it removes the drafts that a killed process has left. */
  list(directory: string, onlyLooks = false): string[] | undefined {
    const names = ifReachable(() => inDirectory(this.#root, directory, LIST, listNames));
    return names?.flatMap((name) => {
      const path = childOf(directory, name);
      if (!isDraft(name)) return path;
      if (!onlyLooks && !this.stats(path)?.isDirectory()) ifReachable(() => this.remove(path));
      return [];
    });
  }

  async version(path: string): Promise<string> {
    await this.breathe();
    const now = Date.now();
    const stats = ifReachable(() => this.#beside(path, LIST, (file) => fs.lstatSync(file, MAYBE) ?? ABSENT));
    if (typeof stats !== 'object') return stats ?? (this.stats(parentOf(path))?.isDirectory() ? UNREADABLE : ABSENT);
    if (stats.isDirectory()) return DIRECTORY;
    const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}/`;
    const known = this.#known.get(path);
    if (known?.startsWith(stamp)) return known.slice(stamp.length);
    const version = await this.digest({ stats, chunks: stats.size > MAX_FILE_BYTES ? [] : this.#chunks(path, stats) });
    if (version !== UNREADABLE && stats.ctimeMs < now - SETTLING_MS) this.#known.set(path, stamp + version);
    return version;
  }

  content(path: string): Content | undefined {
    const stats = this.stats(path);
    return stats && { stats, chunks: this.#chunks(path, stats) };
  }

  /** Undefined stands for a part that could not be read, or would be of another version than the last. */
  *#chunks(path: string, stats: fs.Stats, start = 0, end = stats.size): Generator<Buffer | undefined> {
    if (!stats.isFile()) return yield ifReachable(() => this.#beside(path, LIST, (f) => fs.readlinkSync(f, 'buffer')));
    for (let at = start; at < end; at += CHUNK_BYTES) {
      const bytes = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at));
      const read = (fd: number, { ino, mtimeMs }: fs.Stats) =>
        fs.readSync(fd, bytes, 0, bytes.length, at) === bytes.length &&
        ino === stats.ino &&
        (isLog(path) || mtimeMs === stats.mtimeMs);
      const isRead = ifReachable(() => this.#beside(path, LIST, (_, handle) => withFile(handle, nameOf(path), read)));
      yield isRead ? bytes : undefined;
    }
  }

  async digest({ stats, chunks }: Content, hash: Hash = createHash('sha256'), wire?: Wire): Promise<string> {
    for (const chunk of chunks) {
      if (!chunk) return UNREADABLE;
      hash.update(chunk);
      await wire?.send(chunk.length, chunk);
      await this.breathe();
    }
    if (stats.size > MAX_FILE_BYTES) return `!${stats.size}:${Math.floor(timeOf(stats) / 1000)}`;
    const kind = stats.isSymbolicLink() ? 'l' : stats.mode & 0o100 ? 'x' : 'f';
    return kind + hash.copy().digest('base64url').slice(0, 22);
  }

  /** Sends all of an item but its version, which it gives. */
  async send(wire: Wire, { path, has, was }: Wish & Pick<Item, 'was'>, content = this.content(path)): Promise<string> {
    if (!content || content.stats.isDirectory()) {
      await wire.send({ path, was, modified: 0 });
      return content ? DIRECTORY : UNREADABLE;
    }
    const { stats } = content;
    const item = { path, was, modified: timeOf(stats) };
    if (has && stats.isFile() && has[0] <= stats.size && stats.size <= MAX_LOG_BYTES) {
      const hash = createHash('sha256');
      if ((await this.digest({ stats, chunks: this.#chunks(path, stats, 0, has[0]) }, hash)) === has[1]) {
        await wire.send({ ...item, isTail: true });
        return this.digest({ stats, chunks: this.#chunks(path, stats, has[0]) }, hash, wire);
      }
    }
    await wire.send(item);
    return this.digest(content, undefined, wire);
  }

  /** Reads the rest of an item into a draft beside its place. `count` is told its size as that grows, and may throw. */
  async receive(wire: Wire, item: Item, use: (arrival: Arrival) => Promise<void>, count?: (size: number) => void) {
    const draft = childOf(parentOf(item.path), DRAFT + randomUUID());
    let fd: number | undefined;
    let isLeft = false;
    const open = () => {
      fd = ifReachable(() => this.#beside(draft, WRITE, (file) => fs.openSync(file, 'wx+', 0o644)));
      isLeft = fd !== undefined;
    };
    try {
      let size = 0;
      let piece = await wire.receive(pieceSchema);
      for (; typeof piece === 'number'; piece = await wire.receive(pieceSchema)) {
        if (size === 0) open();
        size += piece;
        if (item.isTail && size > MAX_LOG_BYTES) throw unlawful();
        count?.(size);
        const bytes = await wire.bytes(piece);
        if (fd !== undefined) fs.writeFileSync(fd, bytes);
        await this.breathe();
      }
      const version = piece;
      if (version.startsWith('l') && (size === 0 || size > 4_096 || item.isTail)) throw unlawful();
      const install = () => {
        if (version === ABSENT) return this.remove(item.path);
        if (version === DIRECTORY) return this.makeDirectory(item.path, true);
        if (size === 0) open();
        if (fd === undefined) throw Object.assign(new Error(`${item.path} cannot be written`), { code: 'EACCES' });
        if (item.isTail) return this.#append(item, fd, size);
        this.#finish(draft, fd, version, item);
        isLeft = false;
      };
      await use({ version, install });
      await this.breathe();
    } finally {
      if (fd !== undefined) fs.closeSync(fd);
      if (isLeft) ifReachable(() => this.remove(draft));
    }
  }

  #finish(draft: string, fd: number, version: string, item: Item): void {
    if (this.stats(item.path)?.isDirectory()) this.remove(item.path);
    this.#beside(draft, WRITE, (file, directory) => {
      if (version.startsWith('x')) fs.fchmodSync(fd, 0o755);
      if (version.startsWith('l')) {
        const target = Buffer.alloc(fs.fstatSync(fd).size);
        fs.readSync(fd, target, 0, target.length, 0);
        if (target.includes(0)) throw unlawful();
        fs.unlinkSync(file);
        fs.symlinkSync(target, file);
      }
      fs.lutimesSync(file, secondsOf(item), secondsOf(item));
      fs.renameSync(file, native(`${directory}/${nameOf(item.path)}`));
    });
  }

  #append(item: Item, tail: number, size: number): void {
    const bytes = Buffer.alloc(size);
    fs.readSync(tail, bytes, 0, size, 0);
    const fd = this.#beside(item.path, LIST, (f) => fs.openSync(f, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK));
    try {
      fs.writeFileSync(fd, bytes);
      fs.futimesSync(fd, secondsOf(item), secondsOf(item));
    } finally {
      fs.closeSync(fd);
    }
  }

  /** With `isForced`, a file or link in the way goes. Without, it is left, and nothing can be put below it. */
  makeDirectory(path: string, isForced: boolean): void {
    if (path === '' || this.stats(path)?.isDirectory()) return;
    for (const step of lineage(path).reverse().slice(1)) {
      const stats = this.stats(step);
      if (stats?.isDirectory()) continue;
      if (stats && !isForced) return;
      if (stats) this.remove(step);
      this.#beside(step, WRITE, (file) => fs.mkdirSync(file));
    }
  }

  /** Throws ENOTEMPTY for a directory with something in it. */
  remove(path: string): void {
    const stats = this.stats(path);
    if (stats?.isDirectory()) this.list(path);
    if (stats) this.#beside(path, WRITE, (file) => (stats.isDirectory() ? fs.rmdirSync(file) : fs.unlinkSync(file)));
    this.#known.set(path, undefined);
  }

  async empty(directory: string): Promise<void> {
    for (const path of this.list(directory) ?? []) {
      await this.empty(path);
      this.remove(path);
      await this.breathe();
    }
  }
}

/** Whether a change could be made. What the tree itself puts in its way is no error. */
export function attempt(change: () => void): boolean {
  try {
    return ifReachable(() => [change()]) !== undefined;
  } catch (error) {
    if (['ENOTEMPTY', 'EEXIST', 'EISDIR', 'EBUSY', 'EILSEQ'].includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}

function timeOf({ mtimeMs }: fs.Stats): number {
  return Math.min(Math.max(0, Math.floor(mtimeMs)), 1e13);
}

/** A little more, or rounding could give the millisecond before. */
function secondsOf({ modified }: Item): number {
  return modified / 1000 + 2e-6;
}
