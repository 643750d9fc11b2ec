import { lineage, parentOf } from '../../system/names.ts';
import type { Entry } from '../snapshots/format.ts';
import type { Objects } from '../snapshots/objects.ts';
import { findRenames } from '../snapshots/renames.ts';
import type { Files } from './files.ts';
import { type Edit, isProgram, isSameFile } from './trees.ts';

export interface Conflict {
  path: string;
  why: string;
  /** For lines that both sides have changed: the write that would show both, between marks. */
  marked?: Edit;
  /** The file or link that is where a directory would have to be. */
  obstacle?: string;
}

export interface Merge {
  /** From what is there to what is to be. */
  writes: Edit[];
  conflicts: Conflict[];
}

/** Undefined for what is no text. */
export type MergeText = (
  base: Entry | undefined,
  ours: Entry,
  theirs: Entry,
) => { content: string; size: number; isClean: boolean } | undefined;

export interface Ground {
  objects: Objects;
  /** Where the edits are to go. */
  files: Pick<Files, 'at' | 'below'>;
  mergeText: MergeText;
  /** What to call the side that has `files`, and the side that made the edits. */
  names: [string, string];
}

/** Decides how edits join what has been done to the same files since. It writes none of them. */
export function planMerge(edits: Edit[], ground: Ground): Merge {
  const { objects, files } = ground;
  const found = new Map(edits.map(({ path }) => [path, files.at(path)]));
  const results = new Map(edits.map((edit) => [edit.path, mergeOne(edit, found.get(edit.path), ground)]));

  // What was edited here goes along with the file's new name.
  const isLost = ({ path, after }: Edit) => !after && 'why' in (results.get(path) ?? {});
  for (const { from, to } of edits.some(isLost) ? findRenames(objects, edits) : []) {
    const ours = found.get(from.path);
    if (typeof ours !== 'object' || found.get(to.path) || isSameFile(ours, from.entry)) continue;
    const result = mergeOne({ path: to.path, before: from.entry, after: to.entry }, ours, ground);
    if (result && 'why' in result) continue;
    results.set(to.path, { path: to.path, after: result?.after ?? ours });
    results.set(from.path, { path: from.path, before: ours });
  }

  const all = [...results.values()].flatMap((result) => result ?? []);
  const deleted = new Set(all.flatMap((one) => ('why' in one || one.after ? [] : one.path)));
  const obstacles = new Map<string, boolean>();
  const isObstacle = (path: string) => {
    if (!obstacles.has(path))
      obstacles.set(path, !deleted.has(path) && (files.at(path) ?? 'directory') !== 'directory');
    return obstacles.get(path);
  };
  const placed = all.map((one): Edit | Conflict => {
    const { path } = one;
    if ('why' in one || !one.after) return one;
    const obstacle = lineage(parentOf(path)).slice(0, -1).findLast(isObstacle);
    if (obstacle) return { path, obstacle, why: `${obstacle} is a directory on one side only` };
    const isOccupied = found.get(path) === 'directory' && files.below(path).some((below) => !deleted.has(below));
    return isOccupied ? { path, why: 'it is a directory on one side only' } : one;
  });
  return { writes: placed.filter((one) => !('why' in one)), conflicts: placed.filter((one) => 'why' in one) };
}

/** Undefined if there is nothing to do. */
function mergeOne(
  { path, before: base, after: theirs }: Edit,
  found: ReturnType<Files['at']>,
  { mergeText, names }: Ground,
): Edit | Conflict | undefined {
  if (found === 'other') return { path, why: 'it is no file that lea can read and copy' };
  const ours = found === 'directory' ? undefined : found;
  const write = (after: Entry | undefined) => (isSameFile(ours, after) ? undefined : { path, before: ours, after });
  if (isSameFile(ours, base) || isSameFile(ours, theirs)) return write(theirs);
  if (!ours || !theirs) {
    const [lacking, changing] = ours ? names.toReversed() : names;
    return { path, why: `the ${changing} has changed it, and the ${lacking} no longer has it` };
  }
  const why = base ? 'both sides have changed it' : 'both sides have added it';
  if (ours.kind !== 'file' || theirs.kind !== 'file' || base?.kind === 'link') return { path, why };

  const { mode } = base && isProgram(base) === isProgram(theirs) ? ours : theirs;
  if (ours.content === base?.content) return write({ ...theirs, mode });
  if (theirs.content === base?.content || theirs.content === ours.content) return write({ ...ours, mode });
  const text = mergeText(base, ours, theirs);
  if (!text) return { path, why: `${why}, and it is no text` };
  const merged = { ...ours, mode, content: text.content, size: text.size };
  if (text.isClean) return write(merged);
  return {
    path,
    why: base ? 'both sides have changed the same lines' : why,
    marked: { path, before: ours, after: merged },
  };
}
