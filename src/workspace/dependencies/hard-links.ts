import { randomBytes } from 'node:crypto';
import { constants, copyFileSync, linkSync, lstatSync, lutimesSync, type PathLike, renameSync, rmSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { childOf, lineage, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../../system/pinned.ts';
import { entriesOf, identityAt, statusAt } from '../listing.ts';

/*
 * pnpm, Bun, uv and conda install by hard links to the user's own store. A run that wrote to such a file would change
 * the store, and with it every other project that has the package. The same goes for a link that the user has made.
 * Paths are from the workspace's root.
 */

const MARK = /(^|\/)(node_modules|pyvenv\.cfg|conda-meta|[^/]+\.dist-info)$/;
const SHALLOW = /^(\.pnpm|\.bun|\.deno|@[^/]+|conda-meta|bin|lib(\/(python|pypy)[^/]*(\/site-packages)?)?)$/;
/** pnpm links a package of the workspace to its source, so that edits show in both. Not so an archive, or one outside. */
const LINKED_TO_SOURCE = /(^|\/)node_modules\/\.pnpm\/[^/]+@file\+(?!\.\.|.*\.t(gz|ar))[^/]*$/;

export interface LinkScope {
  workspace: string;
  /** What no run can write. */
  skips(path: string): boolean;
  /** Among installed packages, whose links are all replaced. */
  isInstalled(path: string): boolean;
}

export interface SharedFile {
  /** Those that a run can write. */
  names: string[];
  size: number;
}

/** The directory of installed packages that this name is, or marks. */
export function installMarkedBy(path: string): string | undefined {
  const mark = MARK.exec(path)?.[2];
  return mark && (mark === 'node_modules' ? path : parentOf(path));
}

/** Of a path within such a directory: whether packages are added right in it, or on the way. */
export function takesPackages(path: string): boolean {
  return SHALLOW.test(path);
}

/** The installed files at or below `top` that may be the store's too. */
export function linkedFiles(workspace: string, top: string, skips: (path: string) => boolean) {
  return filesWithLinks(workspace, top, (path) => LINKED_TO_SOURCE.test(path) || skips(path));
}

/** The files at or below `paths` that have a name which no run is given. */
export async function outwardLinks(
  { workspace, skips, isInstalled }: LinkScope,
  paths: string[],
): Promise<SharedFile[]> {
  const statusOf = (path: string) => statusAt(childOf(workspace, path));
  const identityOf = (path: string) => identityAt(childOf(workspace, path));
  const given = new Set(paths);
  const files = new Map<string | undefined, Set<string>>();
  for (const top of given) {
    const stats = lineage(top).some((above) => above !== top && given.has(above)) ? undefined : statusOf(top);
    if (!stats || (!stats.isDirectory() && stats.nlink < 2)) continue;
    for await (const path of filesWithLinks(workspace, top, (one) => isInstalled(one) || skips(one))) {
      const identity = identityOf(path);
      if (identity) files.set(identity, (files.get(identity) ?? new Set<string>()).add(path));
    }
  }

  const searched = new Set<string>();
  const shared: SharedFile[] = [];
  for (const [identity, known] of files) {
    // Asked anew each time, since a build's links come and go.
    const ifShared = (): SharedFile | undefined => {
      const names = [...known].filter((name) => identityOf(name) === identity);
      const stats = names[0] === undefined ? undefined : statusOf(names[0]);
      return stats && stats.nlink > names.length ? { names, size: Number(stats.size) } : undefined;
    };
    let file = ifShared();
    // Outwards from the file, since the links that a build makes lie close together.
    for (const directory of lineage(parentOf(file?.names[0] ?? ''))) {
      if (!file || lineage(directory).some((above) => searched.has(above))) continue;
      for await (const path of filesWithLinks(workspace, directory, (one) => searched.has(one) || skips(one)))
        files.get(identityOf(path))?.add(path);
      searched.add(directory);
      file = ifShared();
    }
    if (file) shared.push(file);
  }
  return shared;
}

/** The files at or below `top` that have another name, and that a run could write. */
async function* filesWithLinks(workspace: string, top: string, skips: (path: string) => boolean) {
  if (isLinked(workspace, top) && !skips(top)) yield top;
  const pending = [top];
  for (const directory of pending) {
    if (nameOf(directory) === '.git' || skips(directory)) continue;
    const list = (handle: string) =>
      entriesOf(handle).flatMap(([name, isDirectory]) => {
        if (isDirectory) pending.push(childOf(directory, name));
        return !isDirectory && isExposed(handle, name) ? childOf(directory, name) : [];
      });
    yield* (ifReachable(() => inDirectory(workspace, directory, LIST, list)) ?? []).filter((path) => !skips(path));
    await nextTurn();
  }
}

/** Puts a copy in the file's place, and makes its `twins` names of that copy. False if one is still linked. */
export function separate(workspace: string, path: string, twins: string[] = []): boolean {
  const beside = (file: string, use: (handle: string) => true) => inDirectory(workspace, parentOf(file), WRITE, use);
  const replaceAll = (handle: string): true => {
    replace(handle, nameOf(path), (draft) => copy(handle, nameOf(path), draft));
    const link = (draft: PathLike) => linkSync(native(`${handle}/${nameOf(path)}`), draft);
    for (const twin of twins) beside(twin, (other) => replace(other, nameOf(twin), link));
    return true;
  };
  // The package manager may have moved it meanwhile.
  return ifReachable(() => beside(path, replaceAll)) ?? ![path, ...twins].some((one) => isLinked(workspace, one));
}

function isLinked(workspace: string, path: string): boolean {
  const look = (handle: string) => isExposed(handle, nameOf(path));
  return ifReachable(() => inDirectory(workspace, parentOf(path), LIST, look)) ?? false;
}

function isExposed(directory: string, name: string): boolean {
  const stats = lstatSync(native(`${directory}/${name}`), { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.nlink < 2) return false;
  return stats.uid === process.getuid?.() || (stats.mode & 0o022) !== 0;
}

/** Times are kept, since build tools and Python's caches go by them. */
function copy(directory: string, name: string, draft: PathLike): void {
  withFile(directory, name, (fd, { atimeMs, mtimeMs }) => {
    copyFileSync(`/dev/fd/${fd}`, draft, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    lutimesSync(draft, atimeMs / 1000, mtimeMs / 1000);
  });
}

function replace(directory: string, name: string, make: (draft: PathLike) => void): true {
  const draft = native(`${directory}/.lea-${randomBytes(6).toString('hex')}`);
  try {
    make(draft);
    renameSync(draft, native(`${directory}/${name}`));
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
  return true;
}
