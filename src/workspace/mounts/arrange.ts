import { isWithin, lineage } from '../../policy/paths.ts';

export interface Mount {
  source: string;
  target: string;
  writable: boolean;
}

/** Orders mounts, parents first, and keeps the `protect` directories read-only. Of two at one path the later wins. */
export function arrangeMounts(wanted: Mount[], protect: string[]): Mount[] {
  const mounts = new Map<string, Mount>();
  for (const mount of wanted) {
    const isProtected = protect.some((directory) => isWithin(mount.source, directory) && mount.source === mount.target);
    mounts.set(mount.target, { ...mount, writable: mount.writable && !isProtected });
  }
  const isWritable = (path: string) => {
    const holder = lineage(path).flatMap((step) => mounts.get(step) ?? [])[0];
    return holder?.writable && holder.source === holder.target;
  };
  for (const directory of protect.filter(isWritable)) mounts.set(directory, samePath(directory, false));
  // A mount point cannot be renamed. Without these, a directory above could be swapped for one with other content.
  const pinned = [...mounts.keys()].flatMap(lineage).filter((path) => !mounts.has(path) && isWritable(path));
  for (const directory of pinned) mounts.set(directory, samePath(directory, true));
  return parentsFirst([...mounts.values()]);
}

/** Of two at one path the later wins. */
export function parentsFirst<T extends Mount>(mounts: T[]): T[] {
  return [...new Map(mounts.map((mount) => [mount.target, mount])).values()].sort((a, b) =>
    a.target < b.target ? -1 : 1,
  );
}

export function samePath(path: string, writable: boolean): Mount {
  return { source: path, target: path, writable };
}
