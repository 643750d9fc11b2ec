import { existsSync, rmSync, statSync } from 'node:fs';
import { uptime } from 'node:os';
import { basename, join } from 'node:path';
import type { OutsideGit } from '../../config/load.ts';
import { LeaError } from '../../errors.ts';
import { damageTo, namesIn, readReplaceable, writeStored } from '../../system/files.ts';
import { type Waiting, withLock } from '../../system/lock.ts';
import { identify } from '../../system/processes.ts';
import { type Scope, type Snapshot, snapshotSchema, type Tree } from './format.ts';
import { ifIntact, Objects } from './objects.ts';
import { objectsOf, storeHead } from './outside-head.ts';
import { type ScanOptions, scan } from './scan.ts';
import { looksSound } from './soundness.ts';
import { StoredTree } from './stored-tree.ts';

/** Of runs that changed something, and as many of other runs and of undos. */
const KEPT = 20;
/** Pruning reads every listing, so it waits until there is this much to gain. */
const SLACK = 10;
/** For comparing with a tree that has none. */
const PLAIN_SCOPE: Scope = { limit: 2 * 1024 ** 3, scratch: [] };

/** One workspace's snapshots. */
export class SnapshotStore {
  readonly workspace: string;
  readonly objects: Objects;
  readonly outside: OutsideGit | undefined;
  readonly #directory: string;

  constructor(directory: string, workspace: string, outside?: OutsideGit) {
    this.outside = outside;
    this.workspace = workspace;
    this.objects = new Objects(join(directory, 'objects'));
    this.#directory = directory;
  }

  /** Everything but listing happens in here, so that pruning takes nothing from under it. */
  locked<T>(work: () => T | Promise<T>, waiting?: Waiting): Promise<T> {
    return withLock(join(this.#directory, 'lock'), work, waiting);
  }

  /** The newest first. */
  list(): Snapshot[] {
    return this.#files()
      .flatMap((file) => readReplaceable(file, snapshotSchema) ?? [])
      .sort((one, other) => Date.parse(other.taken) - Date.parse(one.taken));
  }

  /** The files of the snapshots that cannot be listed. */
  damaged(): string[] {
    return this.#files().filter((file) => !readReplaceable(file, snapshotSchema));
  }

  /** By the start of its id. Given a snapshot that was chosen unasked, makes sure that no damaged one is later. */
  find(wanted: string | Snapshot | undefined): Snapshot {
    const all = this.list();
    const id = typeof wanted === 'string' ? wanted : undefined;
    const matching = all.filter((one) => id !== undefined && one.id.startsWith(id));
    const exact = typeof wanted === 'object' ? wanted : matching.find((one) => one.id === id);
    const [found, another] = exact ? [exact] : matching;
    // Going by an earlier run unasked would take back more than was meant.
    const mayBeMeant = (file: string) =>
      id === undefined ? !found || statSync(file).mtimeMs >= Date.parse(found.taken) : basename(file).startsWith(id);
    const lost = this.damaged().find(mayBeMeant);
    if (lost) throw damageTo(lost, 'Choose another snapshot with --to. List them with: lea snapshots');
    if (all.length === 0) throw noSnapshots();
    if (found && id !== '' && !another) return found;
    const cause = found ? `"${id}" does not name one snapshot.` : `There is no snapshot ${id ?? 'of a run'}.`;
    throw new LeaError(cause, 'List them with: lea snapshots');
  }

  treeOf({ tree, taken }: Snapshot): StoredTree {
    return new StoredTree(this.objects, { began: Date.parse(taken), ...this.objects.tree(tree) });
  }

  /** Stores the workspace as it is now. Pruning clears that away unless it is added. */
  scan(scope: Scope): Promise<Tree> {
    const all = this.list();
    const known = this.known(all);
    let earlier = all[0]?.before === 'run' ? known : undefined;
    for (const { before, tree } of all) if (before === 'run') earlier ??= ifIntact(() => this.objects.tree(tree));
    return this.#scan(this.objects, { scope, known, earlier });
  }

  /** The same, but it covers what an earlier tree did, whatever .gitignore and the settings say now. */
  async scanToCompare(
    { tree }: StoredTree,
    options: Pick<ScanOptions, 'known' | 'isThorough' | 'isCopied'>,
    objects = this.objects,
  ) {
    const comparing = { ...options, scope: tree.scope ?? PLAIN_SCOPE, earlier: tree, isComparison: true };
    return new StoredTree(objects, await this.#scan(objects, comparing));
  }

  /** The latest tree, if a scan can take unchanged files from it. */
  known([latest] = this.list()): Tree | undefined {
    const tree = latest && ifIntact(() => this.objects.tree(latest.tree));
    if (!tree) return undefined;
    const mayHaveLostPower = Date.parse(latest.taken) < Date.now() - uptime() * 1000;
    return looksSound(this.objects, tree, mayHaveLostPower) ? tree : undefined;
  }

  add(tree: Tree, about: Pick<Snapshot, 'id' | 'before' | 'program' | 'writable' | 'only'>): Snapshot {
    const snapshot: Snapshot = {
      version: 1,
      ...about,
      taken: new Date().toISOString(),
      tree: this.objects.putValue(tree),
      holder: identify(process.pid),
    };
    writeStored(this.#path(snapshot), snapshot);
    return snapshot;
  }

  discard(snapshot: Snapshot): void {
    rmSync(this.#path(snapshot), { force: true });
  }

  /** Notes that its run or undo is over, and prunes. Runs that changed nothing push out no other. */
  close(snapshot: Snapshot): void {
    const ended: Snapshot = { ...snapshot, ended: new Date().toISOString() };
    if (existsSync(this.#path(snapshot))) writeStored(this.#path(snapshot), ended);
    const isAlike = (one: Snapshot) => one.before === ended.before && mayHaveChanged(one) === mayHaveChanged(ended);
    const old = this.list().filter(isAlike).slice(KEPT);
    if (old.length < SLACK) return;
    for (const one of old) this.discard(one);
    this.sweep();
  }

  /** Deletes the content that no snapshot needs. What a damaged one needs is unknown, and its file may yet be restored. */
  sweep(): void {
    if (this.damaged().length > 0) return;
    const { objects } = this;
    const trees = new Set(this.list().map(({ tree }) => tree));
    const intact = [...trees].flatMap((tree) => ifIntact(() => objects.tree(tree)) ?? []);
    const listings = new Set(intact.flatMap(({ folders }) => folders.map(({ listing }) => listing)));
    const wanted = new Set([...trees, ...listings, ...intact.flatMap(({ head }) => objectsOf(head))]);
    for (const listing of listings) {
      for (const { content } of ifIntact(() => objects.entries(listing)) ?? []) wanted.add(content);
    }
    objects.keepOnly(wanted);
  }

  async #scan(objects: Objects, options: ScanOptions): Promise<Tree> {
    const tree = await scan(this.workspace, objects, options);
    return this.outside ? { ...tree, head: storeHead(this.outside, objects) } : tree;
  }

  #files(): string[] {
    return namesIn(this.#directory).flatMap((name) => (name.endsWith('.json') ? join(this.#directory, name) : []));
  }

  #path({ id }: Snapshot): string {
    return join(this.#directory, `${id}.json`);
  }
}

export function noSnapshots(): LeaError {
  return new LeaError(
    'This workspace has no snapshot.',
    'An agent takes one as it starts, and so does: lea run --snapshot COMMAND',
  );
}

export function mayHaveChanged({ before, outcome }: Snapshot): boolean {
  return before === 'run' && (!outcome || outcome.changed > 0 || outcome.refsChanged);
}
