import { childOf, isUnder, lineage, nameOf, parentOf } from '../../system/names.ts';
import type { Entry, Folder, Gap, Tree } from './format.ts';
import type { Objects } from './objects.ts';

/** Looks paths up in a tree, and reads its listings only as they are needed. */
export class StoredTree {
  readonly tree: Tree;
  readonly folders: Map<string, Folder>;
  readonly gaps: Map<string, Gap>;
  readonly #objects: Objects;
  readonly #listings = new Map<string, Map<string, Entry>>();

  constructor(objects: Objects, tree: Tree) {
    this.tree = tree;
    this.folders = new Map(tree.folders.map((folder) => [folder.path, folder]));
    this.gaps = new Map(tree.gaps.map((gap) => [gap.path, gap]));
    this.#objects = objects;
  }

  /** The files and links of a directory, by name. */
  entriesIn(directory: string): Map<string, Entry> {
    const listing = this.folders.get(directory)?.listing;
    if (listing === undefined) return new Map();
    const entries =
      this.#listings.get(listing) ?? new Map(this.#objects.entries(listing).map((entry) => [entry.name, entry]));
    this.#listings.set(listing, entries);
    return entries;
  }

  entry(path: string): Entry | undefined {
    return this.entriesIn(parentOf(path)).get(nameOf(path));
  }

  /** The gap that a path is, or lies in. */
  gapAround(path: string): Gap | undefined {
    return this.gaps.size === 0 ? undefined : lineage(path).flatMap((step) => this.gaps.get(step) ?? [])[0];
  }

  /** Whether a path was there, or may have been. */
  mayHave(path: string): boolean {
    return this.folders.has(path) || this.gapAround(path) !== undefined || this.entry(path) !== undefined;
  }

  read(path: string): Buffer | undefined {
    const entry = this.entry(path);
    return entry?.kind === 'file' ? this.#objects.read(entry.content) : undefined;
  }

  filesUnder(directory: string): string[] {
    return [...this.folders.keys()]
      .filter((path) => isUnder(path, directory))
      .flatMap((path) => [...this.entriesIn(path).keys()].map((name) => childOf(path, name)));
  }
}
