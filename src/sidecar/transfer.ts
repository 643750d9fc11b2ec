import { randomUUID } from 'node:crypto';
import { type FSWatcher, lstatSync, mkdirSync, readFileSync, statfsSync, watch } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import * as z from 'zod';
import { messageOf } from '../errors.ts';
import { Channel } from '../protocol/channel.ts';
import {
  ABSENT,
  CHANNEL,
  DIRECTORY,
  isHead,
  itemSchema,
  MAX_ENTRIES,
  pathSchema,
  type Request,
  requestSchema,
  stepSchema,
  UNREADABLE,
  Wire,
  wishSchema,
} from '../protocol/transfer.ts';
import { attempt, type Content, TreeFiles } from '../protocol/transfer-files.ts';
import { ifPresent, readReplaceable, writeAtomic, writeStored } from '../system/files.ts';
import { childOf, lineage, nameOf, parentOf } from '../system/names.ts';
import { PathTable } from '../system/path-table.ts';
import { inDirectory, LIST, WRITE } from '../system/pinned.ts';

const TMPFS = 0x01021994;
const MAX_HEADS = 1_000;
const MAX_HEAD_BYTES = 4_096;
const POLL_MS = 1_000;
const rootSchema = z.object({ version: z.literal(1), epoch: z.string(), place: z.string(), born: z.number() });

/** The pod's end of a transfer, until the stream closes. It keeps what it knows of each tree in `index`. */
export async function serveTransfer(stream: Duplex, index: string): Promise<void> {
  const channel = new Channel<number, never>(stream, CHANNEL);
  const trees = new Map<string, Promise<PodTree>>();
  const calls = new Set<Promise<void>>();
  const answer = async (wire: Wire) => {
    try {
      const request = await wire.receive(requestSchema);
      const key = `${request.name} ${request.root}`;
      const tree = trees.get(key) ?? PodTree.open(join(index, request.name), request.root);
      trees.set(key, tree);
      await (await tree).answer(request, wire);
    } catch (error) {
      await wire.send({ failure: messageOf(error).slice(0, 1_000) });
    }
    await wire.endList();
  };
  channel.onMessage = (id) => {
    const wire = new Wire(channel.readable(id), channel.writable(id));
    const call = answer(wire)
      .catch(() => {})
      .then(() => {
        wire.close();
        calls.delete(call);
      });
    calls.add(call);
  };
  await channel.closed;
  for (const tree of await Promise.allSettled(trees.values())) if (tree.status === 'fulfilled') tree.value.wake();
  await Promise.all(calls);
}

class PodTree {
  readonly #index: string;
  readonly #root: string;
  readonly #owner: string;
  readonly #files: TreeFiles;
  /** What the host has been told. */
  readonly #listing: PathTable;
  /** As the last scan read them, which was before it looked at the lines that they count. */
  readonly #heads = new Map<string, Content>();
  readonly #sleepers = new Set<() => void>();
  #isOver = false;

  private constructor(index: string, root: string, owner: string, listing: PathTable, known: PathTable) {
    this.#index = index;
    this.#root = root;
    this.#owner = owner;
    this.#listing = listing;
    this.#files = new TreeFiles(root, known);
  }

  static async open(index: string, root: string): Promise<PodTree> {
    const owner = randomUUID();
    mkdirSync(index, { recursive: true });
    writeAtomic(join(index, 'owner'), owner);
    const listing = await PathTable.load(join(index, 'listing'), { isSummed: true });
    return new PodTree(index, root, owner, listing, await PathTable.load(join(index, 'known')));
  }

  wake(): void {
    this.#isOver = true;
    for (const wake of this.#sleepers) wake();
  }

  async answer({ verb, sum, epoch: expected }: Request, wire: Wire): Promise<void> {
    const epoch = this.#epoch();
    const isAfresh = sum !== this.#listing.sum;
    const begin = () => wire.send({ epoch, isAfresh });
    if (verb === 'put') {
      if (epoch !== expected) throw new Error(`${this.#root} was replaced`);
      const refused = await this.#put(wire);
      await begin();
      for (const path of refused) await wire.send(path);
    } else if (verb === 'identify') {
      const paths = await gather(wire.list(pathSchema));
      await begin();
      for (const path of paths) await wire.send([path, await this.#files.version(path)]);
    } else if (verb === 'get') {
      const wishes = await gather(wire.list(wishSchema));
      await begin();
      for (const wish of wishes) await wire.send(await this.#files.send(wire, wish, this.#heads.get(wish.path)));
    } else {
      const steps = await gather(wire.list(stepSchema));
      const [roots = [], skipped] = ['walk', 'skip'].map((kind) => steps.flatMap(([k, p]) => (k === kind ? p : [])));
      if (verb === 'watch' && !isAfresh && epoch === expected) await this.#watch(new Set(skipped));
      await begin();
      if (verb === 'scan') await this.#scan(wire, roots, new Set(skipped), isAfresh);
    }
  }

  #epoch(): string {
    const missing = lineage(this.#root).filter((path) => path && !lstatSync(path, { throwIfNoEntry: false }));
    for (const path of missing.reverse()) {
      inDirectory(parentOf(path) || '/', '', WRITE, (handle) => mkdirSync(`${handle}/${nameOf(path)}`));
    }
    const { dev, ino, birthtimeMs: born, ctimeMs } = inDirectory(this.#root, '', LIST, () => lstatSync(this.#root));
    // A volume's device differs from one mount to the next.
    const place = `${this.#root} ${ino} ${statfsSync(this.#root).type === TMPFS ? dev : ''}`;
    const file = join(this.#index, 'root.json');
    const last = readReplaceable(file, rootSchema);
    // Where the system does not tell when a file was born, Node gives the time of its last change.
    const isSame = born === last?.born || (born === ctimeMs && this.#files.list('', true)?.length !== 0);
    if (missing.length === 0 && last?.place === place && isSame) return last.epoch;
    const root = { version: 1, epoch: randomUUID(), place, born };
    this.#listing.clear();
    writeStored(file, root, { durable: true });
    return root.epoch;
  }

  /** A process whose stream was cut may still be working through what it had been sent. */
  #requireOwnership(): void {
    const owner = ifPresent(() => readFileSync(join(this.#index, 'owner'), 'utf8'));
    if (owner !== this.#owner) throw new Error(`a later transfer has taken over ${this.#root}`);
  }

  async #put(wire: Wire): Promise<string[]> {
    const refused: string[] = [];
    for await (const item of wire.list(itemSchema)) {
      const { path, was } = item;
      if (was === ABSENT) attempt(() => this.#files.makeDirectory(parentOf(path), false));
      await this.#files.receive(wire, item, async ({ version, install }) => {
        if (version === UNREADABLE) return;
        const now = await this.#files.version(path);
        this.#requireOwnership();
        const hasPlace = parentOf(path) === '' || this.#files.stats(parentOf(path))?.isDirectory();
        if (now !== version && !(now === was && hasPlace && attempt(install))) refused.push(path);
        else this.#listing.set(path, version === ABSENT ? undefined : version);
      });
    }
    return refused;
  }

  async #scan(wire: Wire, roots: string[], skipped: Set<string>, isAfresh: boolean): Promise<void> {
    this.#requireOwnership();
    if (isAfresh) this.#listing.clear();
    if (roots.includes('')) this.#heads.clear();
    for await (const [path, version] of this.#changes(roots, skipped, false)) {
      for (const below of version === DIRECTORY ? [] : this.#listing.below(path)) {
        this.#listing.set(below, undefined);
        await this.#files.breathe();
      }
      this.#listing.set(path, version === ABSENT ? undefined : version);
      await wire.send([path, version]);
    }
  }

  /** A new directory is not entered: the host has yet to say whether it is wanted. */
  async *#changes(roots: string[], skipped: Set<string>, onlyLooks: boolean): AsyncGenerator<[string, string]> {
    const directories = [...roots];
    for (const directory of directories) {
      const first = this.#files.list(directory, onlyLooks);
      const heads = new Map<string, string>();
      for (const path of onlyLooks ? [] : (first?.filter(isHead) ?? [])) heads.set(path, await this.#readHead(path));
      const paths = heads.size > 0 ? this.#files.list(directory) : first;
      if (!paths && directory === '') throw new Error(`${this.#root} cannot be read`);
      if (!paths) yield [directory, UNREADABLE];
      if (!paths) continue;
      if (paths.length > MAX_ENTRIES) throw new Error(`${directory} has more than ${MAX_ENTRIES} files`);
      for (const path of new Set([...this.#listing.in(directory).keys(), ...paths])) {
        const version = heads.get(path) ?? (await this.#files.version(path));
        // It has come since the heads were read, so it waits for the next scan.
        if (!onlyLooks && isHead(path) && !heads.has(path) && version !== ABSENT) continue;
        if (version !== (this.#listing.get(path) ?? ABSENT)) yield [path, version];
        else if (version === DIRECTORY && !skipped.has(path)) directories.push(path);
      }
    }
  }

  async #readHead(path: string): Promise<string> {
    const content = this.#files.content(path);
    if (!content?.stats.isFile() || content.stats.size > MAX_HEAD_BYTES || this.#heads.size >= MAX_HEADS) {
      return this.#files.version(path);
    }
    const head = { stats: content.stats, chunks: [...content.chunks] };
    this.#heads.set(path, head);
    return this.#files.digest(head);
  }

  async #watch(skipped: Set<string>): Promise<void> {
    let wake = () => {};
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    const watchers: FSWatcher[] = [];
    const below = this.#listing.entries().flatMap(([path, version]) => (version === DIRECTORY ? path : []));
    this.#sleepers.add(wake);
    try {
      for (const path of ['', ...below]) watchers.push(watch(childOf(this.#root, path), wake).on('error', wake));
    } catch {
      // The node may have no watches left.
      setTimeout(wake, POLL_MS).unref();
    }
    try {
      if ((await this.#changes([''], skipped, true).next()).done && !this.#isOver) await woken;
    } finally {
      this.#sleepers.delete(wake);
      for (const watcher of watchers) watcher.close();
    }
  }
}

async function gather<T>(list: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const one of list) all.push(one);
  return all;
}
