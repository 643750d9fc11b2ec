import { statfsSync } from 'node:fs';
import { LeaError, MAKE_ROOM } from '../../errors.ts';
import {
  ABSENT,
  DIRECTORY,
  entrySchema,
  type Item,
  isHead,
  isLog,
  itemSchema,
  MAX_ENTRIES,
  MAX_FILE_BYTES,
  MAX_LOG_BYTES,
  type Request,
  UNREADABLE,
  unlawful,
  type Wire,
  type Wish,
} from '../../protocol/transfer.ts';
import { attempt, type TreeFiles } from '../../protocol/transfer-files.ts';
import { lineage, parentOf } from '../../system/names.ts';
import { setVersion, type TreeRecord } from './transfer-record.ts';

export const PULL_LIMITS = { entries: MAX_ENTRIES, bytes: 32 * 1024 ** 3, spareBytes: 512 * 1024 ** 2 };
const MAX_DEPTH = 100;
const MAX_PATH_BYTES = 2_048;
const MAX_ROUNDS = 3 * MAX_DEPTH;
/** On average, so that a listing fits in memory. */
const PATH_LENGTH = 200;
const BLOCK_BYTES = 4_096;
const LEAVE_OUT = 'Delete, rename or ignore it in the sandbox, and try again.';

export type Filter = (path: string, isDirectory: boolean) => boolean;
export type Call = (
  verb: Request['verb'],
  write: (wire: Wire) => Promise<void>,
  read: (wire: Wire, isAfresh: boolean) => Promise<void>,
) => Promise<void>;

interface PullOptions {
  root: string;
  record: TreeRecord;
  files: TreeFiles;
  call: Call;
  takes(): Filter;
  limits: typeof PULL_LIMITS;
}

/** One pull. It goes in rounds, since what is wanted depends on what has come. */
export class Pull {
  readonly #options: PullOptions;
  readonly #record: TreeRecord;
  readonly #files: TreeFiles;
  /** Directories whose listing may be out of date. */
  readonly #unwalked = new Set<string>();
  readonly #tried = new Set<string>();
  readonly #room: number;
  #used = 0;
  /** One file that cannot come holds up no other. */
  #problem: LeaError | undefined;

  constructor(options: PullOptions) {
    this.#options = options;
    this.#record = options.record;
    this.#files = options.files;
    const { bavail, bsize } = statfsSync(options.root);
    this.#room = bavail * bsize - options.limits.spareBytes;
  }

  /** Gives the directories that were declined. */
  async run(): Promise<string[]> {
    let takes = this.#options.takes();
    for (let round = 0, roots = ['']; ; round++) {
      if (round === MAX_ROUNDS) throw new LeaError('The files in the pod keep changing.', 'Try again.');
      if (roots.length > 0) await this.#scan(roots, await this.#declined(roots, takes));
      const { changed, closed } = await this.#differences(takes);
      if (changed.length + closed.length === 0) break;
      await this.#fetch(changed);
      if (changed.length > 0) takes = this.#options.takes();
      roots = closed.filter((path) => takes(path, true));
    }
    if (this.#problem) throw this.#problem;
    return [...this.#unwalked];
  }

  async #declined(roots: string[], takes: Filter): Promise<string[]> {
    const [declined, directories]: [string[], string[]] = [[], [...roots]];
    for (const directory of directories) {
      for (const [path, version] of this.#record.listing.in(directory)) {
        if (version === DIRECTORY) (takes(path, true) && !isTooLong(path) ? directories : declined).push(path);
      }
      await this.#files.breathe();
    }
    return declined;
  }

  async #scan(roots: string[], declined: string[]): Promise<void> {
    const { listing } = this.#record;
    const { entries } = this.#options.limits;
    for (const path of roots) this.#unwalked.delete(path);
    for (const path of declined) this.#unwalked.add(path);
    const write = async (wire: Wire) => {
      for (const path of roots) await wire.send(['walk', path]);
      for (const path of declined) await wire.send(['skip', path]);
    };
    await this.#options.call('scan', write, async (wire, isAfresh) => {
      // What is missing from a part of a listing has not been deleted.
      if (isAfresh && !roots.includes('')) throw unlawful();
      for await (const [path, version] of wire.list(entrySchema)) {
        if (version === DIRECTORY) this.#unwalked.add(path);
        for (const below of version === DIRECTORY ? [] : listing.below(path)) {
          listing.set(below, undefined);
          await this.#files.breathe();
        }
        setVersion(listing, path, version);
        if (Math.max(listing.size, this.#unwalked.size, listing.weight / PATH_LENGTH) > entries) {
          listing.clear();
          throw new LeaError(
            `The pod has too many files to bring back: lea takes ${entries}, and fewer with long paths.`,
            'Delete or ignore some in the sandbox, and try again.',
          );
        }
        await this.#files.breathe();
      }
    });
  }

  /** What the pod has changed, and the wanted directories that it has yet to walk. */
  async #differences(takes: Filter): Promise<{ changed: string[]; closed: string[] }> {
    const { base, listing, refused } = this.#record;
    const [changed, closed, directories]: [string[], string[], string[]] = [[], [], ['']];
    for (const directory of directories) {
      for (const path of new Set([...base.in(directory).keys(), ...listing.in(directory).keys()])) {
        const [was, now = ABSENT] = [base.get(path), listing.get(path)];
        if (now === was) refused.set(path, undefined);
        if (now === UNREADABLE || (now === was && now !== DIRECTORY)) continue;
        await this.#files.breathe();
        const isWanted = now !== ABSENT && takes(path, now === DIRECTORY);
        // What has gone is judged as what it was, whatever has its place now.
        if (!isWanted && !(was && now !== was && takes(path, was === DIRECTORY))) continue;
        if (now !== ABSENT && isTooLong(path)) this.#refuse(path, 'its path is too long or too deep');
        else if (now.startsWith('!')) this.#refuse(path, 'it is larger than 2 GiB');
        else {
          if (now !== was && !this.#tried.has(path)) changed.push(path);
          if (now === DIRECTORY && isWanted) (this.#unwalked.has(path) ? closed : directories).push(path);
        }
      }
    }
    return { changed, closed };
  }

  async #fetch(changed: string[]): Promise<void> {
    const { base, listing } = this.#record;
    const wishes: Wish[] = [];
    // Deletions go first: to a file system that ignores case, the old name and the new may be one.
    for (const path of changed) {
      this.#tried.add(path);
      const now = listing.get(path);
      const gone = now === DIRECTORY ? [] : [...base.below(path), ...(now ? [] : [path])];
      for (const one of gone) {
        this.#adopt(one, ABSENT, () => attempt(() => this.#files.remove(one)));
        await this.#files.breathe();
      }
    }
    for (const path of changed) {
      const now = listing.get(path);
      if (!now || this.#isTwin(path)) continue;
      const here = await this.#files.version(path);
      const size = isLog(path) && here.startsWith('f') ? this.#files.stats(path)?.size : undefined;
      this.#spend(BLOCK_BYTES);
      if (here === now) this.#adopt(path, now, () => {});
      else if (now === DIRECTORY) this.#install(path, now, () => this.#files.makeDirectory(path, true));
      else wishes.push(size && size < MAX_LOG_BYTES ? { path, has: [size, here] } : { path });
    }
    if (wishes.length === 0) return;
    wishes.sort((one, other) => Number(isHead(one.path)) - Number(isHead(other.path)));
    const write = async (wire: Wire) => {
      for (const wish of wishes) await wire.send(wish);
    };
    await this.#options.call('get', write, async (wire) => {
      for (const wish of wishes) {
        const item = await wire.receive(itemSchema);
        if (item.path !== wish.path || (item.isTail && !wish.has)) throw unlawful();
        await this.#receive(wire, item);
      }
    });
  }

  async #receive(wire: Wire, item: Item): Promise<void> {
    const { path } = item;
    let counted = 0;
    const count = (size: number) => {
      if (size > MAX_FILE_BYTES) throw this.#refuse(path, 'it is larger than 2 GiB');
      this.#spend(size - counted);
      counted = size;
    };
    // After a kill, this tells where the draft is.
    this.#record.arriving.set(path, UNREADABLE);
    attempt(() => this.#files.makeDirectory(parentOf(path), true));
    await this.#files.receive(
      wire,
      item,
      async ({ version, install }) => {
        if (!/^[fxl]/.test(version) || this.#isTwin(path)) return;
        if (this.#files.stats(path)?.isDirectory()) await this.#files.empty(path);
        this.#install(path, version, install);
      },
      count,
    );
    this.#record.arriving.set(path, undefined);
  }

  #install(path: string, version: string, change: () => void): void {
    if (!attempt(() => this.#adopt(path, version, change))) this.#refuse(path, 'it cannot be written here');
  }

  #adopt(path: string, version: string, change: () => void): void {
    const { arriving, base, refused } = this.#record;
    arriving.set(path, version);
    change();
    setVersion(base, path, version);
    refused.set(path, undefined);
    arriving.set(path, undefined);
  }

  /** Whether this file system has another name's file at a new path. */
  #isTwin(path: string): boolean {
    if (this.#record.base.get(path) || !this.#files.stats(path)) return false;
    if (this.#files.list(parentOf(path), true)?.includes(path)) return false;
    this.#refuse(path, 'this file system takes its name for that of another file');
    return true;
  }

  #spend(bytes: number): void {
    const { root, limits } = this.#options;
    this.#used += bytes;
    if (this.#used > this.#room) throw new LeaError(`The pod's files would fill the disk of ${root}.`, MAKE_ROOM);
    if (this.#used <= limits.bytes) return;
    throw new LeaError(
      `The pod has more to bring back than the ${Math.round(limits.bytes / 1024 ** 3)} GiB that lea takes at once.`,
      'Delete or ignore some of it in the sandbox, or try again for the rest.',
    );
  }

  #refuse(path: string, why: string): LeaError {
    const shown = path.slice(0, 200).replace(/\p{C}/gu, '?');
    const error = new LeaError(`${shown} cannot be brought back from the pod: ${why}.`, LEAVE_OUT);
    this.#problem ??= error;
    return error;
  }
}

function isTooLong(path: string): boolean {
  return Buffer.byteLength(path) > MAX_PATH_BYTES || lineage(path).length > MAX_DEPTH;
}
