import type { ListedFile } from '../../review/types.ts';

export interface TreeRow {
  key: string;
  name: string;
  depth: number;
  /** Counted in the listing: the file, or all that are in the folder. */
  files: number[];
  isFolder: boolean;
}

interface Folder {
  folders: Map<string, Folder>;
  own: TreeRow[];
  files: number[];
}

/** Held and risky files first, by their whole paths, and then a tree of the rest. `filter` is a part of a path. */
export function treeRows(files: ListedFile[], filter: string): TreeRow[] {
  const root = emptyFolder();
  const groups = { Held: emptyFolder(), Risky: emptyFolder() };
  const wanted = filter.trim().toLowerCase();
  for (const [index, { path, renamedFrom, heldIn, risks }] of files.entries()) {
    if (![path, renamedFrom].some((one) => one?.toLowerCase().includes(wanted))) continue;
    const group = heldIn ? groups.Held : risks.length > 0 ? groups.Risky : undefined;
    const steps = group ? [path] : path.split('/');
    let folder = group ?? root;
    folder.files.push(index);
    for (const step of steps.slice(0, -1)) {
      const next = folder.folders.get(step) ?? emptyFolder();
      folder.folders.set(step, next);
      next.files.push(index);
      folder = next;
    }
    folder.own.push({ key: String(index), name: steps.at(-1) ?? '', depth: 0, files: [index], isFolder: false });
  }
  const first = Object.entries(groups).flatMap(([name, group]) =>
    group.files.length > 0
      ? [{ key: name, name, depth: 0, files: group.files, isFolder: true }, ...rowsIn(group, name, 1)]
      : [],
  );
  return [...first, ...rowsIn(root, '/', 0)];
}

/** Without what is in the folders that are closed. */
export function openRows(rows: TreeRow[], closed: Set<string>): TreeRow[] {
  let hiddenBelow = Number.POSITIVE_INFINITY;
  return rows.filter(({ key, depth }) => {
    if (depth > hiddenBelow) return false;
    hiddenBelow = closed.has(key) ? depth : Number.POSITIVE_INFINITY;
    return true;
  });
}

function emptyFolder(): Folder {
  return { folders: new Map(), own: [], files: [] };
}

function rowsIn({ folders, own }: Folder, parent: string, depth: number): TreeRow[] {
  const below = [...folders].flatMap(([step, first]) => {
    let [name, folder] = [`${step}/`, first];
    // A folder that holds only another shares its row.
    while (folder.own.length === 0 && folder.folders.size === 1) {
      for (const [inner, only] of folder.folders) [name, folder] = [`${name}${inner}/`, only];
    }
    const key = parent + name;
    return [{ key, name, depth, files: folder.files, isFolder: true }, ...rowsIn(folder, key, depth + 1)];
  });
  return [...below, ...own.map((row) => ({ ...row, depth }))];
}
