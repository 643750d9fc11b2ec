import { type BigIntStats, type Dirent, type FSWatcher, lstatSync, readdirSync, statSync } from 'node:fs';
import { codeOf, LeaError, messageOf } from '../errors.ts';
import { plainText } from '../policy/text.ts';
import { childOf, decodeName, isUnder, lineage, nameOf, native, parentOf } from '../system/names.ts';
import { ifReachable, inDirectory, LIST } from '../system/pinned.ts';

/** Paths are from the root. */
export interface ListingRules {
  enters(path: string): boolean;
  /** Whether the listing keeps it. */
  notes(path: string): boolean;
}

/** Starts to watch the directory that `handle` leads to. */
export type Observe = (handle: string, path: string) => FSWatcher | undefined;

interface Folder {
  /** Undefined for one so new that another, made in its place within the clock's tick, could have the same. */
  identity: string | undefined;
  watcher: FSWatcher | undefined;
  children: Map<string, Folder>;
  /** What `remember` has read of it. */
  memory?: Dirent[] | undefined;
  /** That, and all below, came to nothing but directories. */
  isBare?: boolean;
}

/** Gone or replaced, which its parent's watch tells of; or another user's, and so closed to a sandbox too. */
const PASSED_OVER = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ESTALE', 'EACCES', 'EPERM'];
const TICK_MS = 20;

/** The notable paths of a directory tree, which can be brought up to date one path at a time. No link is followed. */
export class Listing {
  readonly root: string;
  readonly found = new Set<string>();
  readonly #rules: ListingRules;
  readonly #observe: Observe | undefined;
  #top: Folder | undefined;

  constructor(root: string, rules: ListingRules, observe?: Observe) {
    this.root = root;
    this.#rules = rules;
    this.#observe = observe;
  }

  scan(): this {
    this.close();
    try {
      this.#top = this.#read('');
    } catch (error) {
      this.close();
      throw error;
    }
    return this;
  }

  /** Looks again at one name. Tells whether anything notable is or was there, or below. */
  refresh(path: string): boolean {
    const [parent, name] = [this.#folderAt(parentOf(path)), nameOf(path)];
    if (!parent) return false;
    const identity = identityAt(childOf(this.root, path));
    const known = parent.children.get(name);
    // A directory's permissions may have changed.
    for (const folder of [parent, known]) if (folder) folder.memory = undefined;
    for (const above of lineage(path).map((step) => this.#folderAt(step))) if (above) above.isBare = false;
    if (identity !== undefined && known?.identity === identity) return false;
    const gone = known ? [...this.found].filter((one) => isUnder(one, path)) : this.found.has(path) ? [path] : [];
    for (const one of gone) this.found.delete(one);
    const count = this.found.size;
    if (identity !== undefined && this.#rules.notes(path)) this.found.add(path);
    parent.children.delete(name);
    closeAll(known);
    const folder = identity?.startsWith('directory') && this.#rules.enters(path) ? this.#read(path) : undefined;
    if (folder) parent.children.set(name, folder);
    return gone.length > 0 || this.found.size > count;
  }

  /**
   * What `read` gave for a directory, for as long as no name in it has changed, without the directories in which it found
   * nothing. One that is not watched is read anew.
   */
  remember(directory: string, read: () => Dirent[] | undefined): Dirent[] | undefined {
    const folder = this.#folderAt(directory);
    if (!folder?.watcher) return read();
    folder.memory ??= read();
    return folder.memory?.filter(({ name }) => !isBare(folder.children.get(name)));
  }

  close(): void {
    closeAll(this.#top);
    this.#top = undefined;
    this.found.clear();
  }

  #folderAt(path: string): Folder | undefined {
    return path === '' ? this.#top : this.#folderAt(parentOf(path))?.children.get(nameOf(path));
  }

  #read(path: string): Folder | undefined {
    const folder: Folder = { identity: undefined, watcher: undefined, children: new Map() };
    try {
      // Watched before it is listed, so that nothing comes between.
      const entries = inDirectory(this.root, path, LIST, (handle) => {
        const stats = statSync(native(handle), { bigint: true });
        if (Math.abs(Date.now() - Number(stats.birthtimeMs)) > TICK_MS) folder.identity = describe(stats);
        folder.watcher = this.#observe?.(handle, path);
        return entriesOf(handle);
      });
      for (const [name, isDirectory] of entries) {
        const child = childOf(path, name);
        if (this.#rules.notes(child)) this.found.add(child);
        const below = isDirectory && this.#rules.enters(child) ? this.#read(child) : undefined;
        if (below) folder.children.set(name, below);
      }
      return folder;
    } catch (error) {
      closeAll(folder);
      if (PASSED_OVER.includes(codeOf(error) ?? '')) return undefined;
      throw error instanceof LeaError ? error : cannotWatch(childOf(this.root, path), error);
    }
  }
}

/** Its kind and which file it is. An inode's number is soon used again, so its birth counts too. */
export function identityAt(path: string): string | undefined {
  const stats = statusAt(path);
  return stats && describe(stats);
}

/** Also where a run has taken the permissions from a directory above. */
export function statusAt(path: string) {
  const status = (way: string) => lstatSync(native(way), { bigint: true, throwIfNoEntry: false });
  try {
    return status(path);
  } catch {
    return ifReachable(() => inDirectory('', parentOf(path), LIST, (handle) => status(`${handle}/${nameOf(path)}`)));
  }
}

function describe(stats: BigIntStats): string {
  const kind = stats.isDirectory() ? 'directory' : stats.isFile() ? 'file' : stats.isSymbolicLink() ? 'link' : 'other';
  return `${kind} ${stats.ino} ${stats.birthtimeNs}`;
}

export function entriesOf(handle: string): [name: string, isDirectory: boolean][] {
  const entries = readdirSync(native(handle), { withFileTypes: true });
  if (!entries.some(({ name }) => name.includes('\ufffd'))) return entries.map((one) => [one.name, one.isDirectory()]);
  const raw = readdirSync(native(handle), { withFileTypes: true, encoding: 'buffer' }) as Dirent<Buffer>[];
  return raw.map((one) => [decodeName(one.name), one.isDirectory()]);
}

function isBare(folder: Folder | undefined): boolean {
  if (!folder?.memory) return false;
  folder.isBare ||= folder.memory.every(({ name }) => isBare(folder.children.get(name)));
  return folder.isBare;
}

function closeAll(folder: Folder | undefined): void {
  folder?.watcher?.close();
  for (const child of folder?.children.values() ?? []) closeAll(child);
}

function cannotWatch(path: string, error: unknown): LeaError {
  const code = codeOf(error);
  const place = plainText(path.slice(0, 200));
  if (code === 'ENAMETOOLONG') {
    return new LeaError(`The directories in ${place} lie too deep for lea to watch.`, 'Move or delete them.');
  }
  const limit = code === 'EMFILE' ? 'max_user_instances=1024' : 'max_user_watches=1048576';
  return new LeaError(
    `lea cannot watch ${place} for secret and held files: ${code ?? messageOf(error)}.`,
    `Raise the system's limit: sudo sysctl fs.inotify.${limit}`,
  );
}
