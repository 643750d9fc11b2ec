import { lstatSync } from 'node:fs';
import { uptime } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { readReplaceable, writeStored } from '../../system/files.ts';
import { childOf, lineage, nameOf, native, parentOf } from '../../system/names.ts';
import { compare } from '../snapshots/compare.ts';
import { type Entry, type Tree, treeSchema } from '../snapshots/format.ts';
import type { Objects } from '../snapshots/objects.ts';
import { findTimes, identityOf } from '../snapshots/quiet.ts';
import { scan } from '../snapshots/scan.ts';
import { looksSound } from '../snapshots/soundness.ts';
import { statusOf } from '../snapshots/status.ts';
import { StoredTree } from '../snapshots/stored-tree.ts';
import { WorkCoverage, type WorkRules } from './coverage.ts';

/* The states of a task's files, and of the checkout's. Each is read as a snapshot is, so no link is followed. */

const SCOPE = { limit: Number.MAX_SAFE_INTEGER, scratch: [] };
const seenSchema = z.object({ version: z.literal(1), key: z.string(), tree: treeSchema });

/** One file or link in two states. */
export interface Edit {
  path: string;
  before?: Entry | undefined;
  after?: Entry | undefined;
}

/** A tree, with other versions of some of its files. */
export class State extends StoredTree {
  readonly #versions: Map<string, Entry | undefined>;
  readonly #directories: Set<string>;

  constructor(objects: Objects, tree: Tree, versions: Edit[] = []) {
    super(objects, tree);
    this.#versions = new Map(versions.map(({ path, after }) => [path, after]));
    this.#directories = new Set(versions.flatMap(({ path, after }) => (after ? lineage(parentOf(path)) : [])));
  }

  get revised(): string[] {
    return [...this.#versions.keys()];
  }

  override entry(path: string): Entry | undefined {
    return this.#versions.has(path) ? this.#versions.get(path) : super.entry(path);
  }

  has(path: string): boolean {
    return this.folders.has(path) || this.#directories.has(path) || this.entry(path) !== undefined;
  }
}

/** As git has it: of a file's mode, only whether it is a program counts. */
export function isSameFile(one: Entry | undefined, other: Entry | undefined): boolean {
  return one?.kind === other?.kind && one?.content === other?.content && isProgram(one) === isProgram(other);
}

export function isProgram(entry: Entry | undefined): boolean {
  return entry?.kind === 'file' && (entry.mode & 0o100) !== 0;
}

/** What the later state leaves out has not been deleted. */
export function editsBetween(objects: Objects, earlier: State, later: State): Edit[] {
  const differing = compare(objects, { ...earlier.tree, gaps: [] }, later.tree).map(({ path }) => path);
  return [...new Set([...differing, ...earlier.revised, ...later.revised])]
    .sort()
    .map((path) => ({ path, before: earlier.entry(path), after: later.entry(path) }))
    .filter(({ path, before, after }) => !isSameFile(before, after) && (after || !later.gapAround(path)));
}

/** What spares a scan from reading unchanged files: a file for the last tree, and a key for all else that it went by. */
export interface Memory {
  path: string;
  key: string;
}

export async function scanWork(root: string, objects: Objects, rules: WorkRules, memory?: Memory): Promise<Tree> {
  const seen = memory && lastSeen(memory.path);
  const mayHaveLostPower = (seen?.tree.began ?? 0) < Date.now() - uptime() * 1000;
  const known = seen && looksSound(objects, seen.tree, mayHaveLostPower) ? seen.tree : undefined;
  const coverage = new WorkCoverage(root, rules);
  const isThorough = seen?.key !== memory?.key;
  const tree = await scan(root, objects, { scope: SCOPE, known, coverage, isThorough, isComparison: true });
  const isAsSeen = !isThorough && !mayHaveLostPower && isDeepStrictEqual(stampsOf(known), stampsOf(tree));
  if (memory && !isAsSeen) remember(memory, tree);
  return tree;
}

/** Spares the first scan of a copy from reading it all. No run has started there, and none will within a tick. */
export async function rememberCopy(root: string, tree: Tree, memory: Memory): Promise<void> {
  const times = await findTimes(root, tree.folders);
  const judged = new Set([
    ...tree.rules.map(([directory]) => directory),
    ...tree.gaps.map(({ path }) => parentOf(path)),
  ]);
  const folders = tree.folders.map((folder) => {
    const status = statusOf(nameOf(folder.path), lstatSync(native(childOf(root, folder.path))));
    // Where times are whole seconds, a later change could pass for an earlier one.
    const isPlain = status.ctimeMs % 1000 !== 0 && native(folder.path) === folder.path;
    const isQuiet = isPlain && !judged.has(folder.path) && folder.weight === undefined;
    return {
      ...folder,
      stamp: undefined,
      identity: isQuiet ? identityOf(status) : undefined,
      times: times.get(folder.path),
    };
  });
  remember(memory, { ...tree, folders, gaps: [] });
}

export function lastSeen(path: string): z.infer<typeof seenSchema> | undefined {
  return readReplaceable(path, seenSchema);
}

function remember({ path, key }: Memory, tree: Tree): void {
  const seen = { version: 1, key, tree };
  writeStored(path, seen);
}

function stampsOf(tree: Tree | undefined) {
  return (
    tree && [
      tree.rules,
      tree.folders.map(({ listing, identity, times, stamp }) => `${listing}${identity}${times}${stamp}`).join(),
    ]
  );
}
