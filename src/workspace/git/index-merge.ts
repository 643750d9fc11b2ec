import { lineage } from '../../system/names.ts';
import type { Entry } from './index-entries.ts';

/** Each path has one entry, or one for each side of a conflict. */
export type Paths = Map<string, Entry[]>;

export function byPath(entries: Entry[]): Paths {
  const paths: Paths = new Map();
  for (const entry of entries) {
    const stages = paths.get(entry.path);
    if (stages) stages.push(entry);
    else paths.set(entry.path, [entry]);
  }
  return paths;
}

export function isSame(one: Entry[] = [], other: Entry[] = []): boolean {
  return (
    one.length === other.length &&
    one.every(({ id, mode, stage, isSkipped, isIntended }, at) => {
      const twin = other[at];
      const hasFlags = !isSkipped === !twin?.isSkipped && !isIntended === !twin?.isIntended;
      return id === twin?.id && mode === twin.mode && stage === twin.stage && hasFlags;
    })
  );
}

/** What each side is to take from the other, where no entries means a removal. The user's wins where both changed. */
export function planIndex(base: Paths, host: Paths, own: Paths): { outward: Paths; inward: Paths } {
  const [outward, inward]: [Paths, Paths] = [new Map(), new Map()];
  const decide = (path: string) => {
    if (isSame(host.get(path), own.get(path))) return;
    if (isSame(host.get(path), base.get(path))) outward.set(path, own.get(path) ?? []);
    else inward.set(path, host.get(path) ?? []);
  };
  for (const path of host.keys()) decide(path);
  for (const path of own.keys()) if (!host.has(path)) decide(path);
  return { outward, inward };
}

export function withChanges(paths: Paths, changes: Paths): Paths {
  const result = new Map(paths);
  for (const [path, entries] of changes) {
    if (entries.length > 0) result.set(path, entries);
    else result.delete(path);
  }
  return result;
}

/** The paths that are a file where another needs a directory, and those others. In a conflict git allows that. */
export function clashesIn(paths: Paths): Set<string> {
  const clashes = new Set<string>();
  const isMerged = (path: string) => paths.get(path)?.[0]?.stage === 0;
  const filesAbove = new Map<string, string[]>();
  for (const path of paths.keys()) {
    const directory = path.slice(0, Math.max(0, path.lastIndexOf('/')));
    const files = filesAbove.get(directory) ?? lineage(directory).filter(isMerged);
    filesAbove.set(directory, files);
    if (files.length > 0 && isMerged(path)) for (const name of [path, ...files]) clashes.add(name);
  }
  return clashes;
}

/** The base moves on wherever the two sides agree. */
export function baseChanges(base: Paths, host: Paths, own: Paths): Paths {
  const changes: Paths = new Map();
  for (const [path, entries] of host) {
    if (!isSame(entries, base.get(path)) && isSame(entries, own.get(path))) changes.set(path, entries);
  }
  for (const path of base.keys()) if (!host.has(path) && !own.has(path)) changes.set(path, []);
  return changes;
}
