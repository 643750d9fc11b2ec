import { childOf, lineage } from '../../system/names.ts';
import type { Entry, Folder, Gap, Tree } from './format.ts';
import type { Objects } from './objects.ts';

export type Held = Entry | (Folder & { kind: 'directory' });
export type Item = Held | (Gap & { kind: 'gap' });

/** One path in two trees. */
export interface Difference {
  path: string;
  before?: Held | undefined;
  after?: Item | undefined;
}

/** Parents come before what is in them. Of what the earlier tree left out, nothing can be said. */
export function compare(objects: Objects, earlier: Tree, later: Tree): Difference[] {
  const before = heldBy(objects, earlier, later);
  const after: Map<string, Item> = heldBy(objects, later, earlier);
  for (const gap of later.gaps) if (before.has(gap.path)) after.set(gap.path, { ...gap, kind: 'gap' });
  // A file in the place of a socket or of a built directory is plainly new.
  const isStill = ({ path, why }: Gap) => why !== 'special' && !(why === 'rebuilt' && contentOf(after.get(path)));
  const unknown = new Set(earlier.gaps.filter(isStill).map(({ path }) => path));
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((path) => ({ path, before: before.get(path), after: after.get(path) }))
    .filter((pair) => !isSame(pair.before, pair.after) && !lineage(pair.path).some((path) => unknown.has(path)))
    .sort((one, other) => (one.path < other.path ? -1 : 1));
}

/** A tree's directories, and the entries of those whose listing the other tree does not share. */
function heldBy(objects: Objects, tree: Tree, other: Tree): Map<string, Held> {
  const shared = new Map(other.folders.map(({ path, listing }) => [path, listing]));
  const held = new Map<string, Held>();
  for (const folder of tree.folders) {
    held.set(folder.path, { ...folder, kind: 'directory' });
    if (shared.get(folder.path) === folder.listing) continue;
    for (const entry of objects.entries(folder.listing)) held.set(childOf(folder.path, entry.name), entry);
  }
  return held;
}

export function isSame(before: Held | undefined, after: Item | undefined): boolean {
  if (!before || !after || after.kind === 'gap') return false;
  return before.kind === after.kind && before.mode === after.mode && contentOf(before) === contentOf(after);
}

export function contentOf(item: Item | undefined): string | undefined {
  return item && 'content' in item ? item.content : undefined;
}
