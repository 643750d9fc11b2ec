import { execFile } from 'node:child_process';
import { lstatSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable } from '../../system/pinned.ts';
import type { Folder, Tree } from './format.ts';
import { SETTLING_MS, type Status, statusOf } from './status.ts';

/*
 * Node takes several times as long as git to read the status of every file. So the system's find, on several cores,
 * says which directories hold a file that has changed, and only those are looked at here.
 */

const FIND = '/usr/bin/find';
/** With fewer folders, starting find costs more than it saves. */
const WORTHWHILE = 100;
const MOST_PER_CALL = 2_000;

/** A folder in which no file has changed, and the directories that were in it, as they are now. */
export interface Quiet {
  folder: Folder;
  directories: Status[];
}

export type QuietFolders = Map<string, Quiet>;

/** Changes when a directory is replaced, or gains or loses an entry. */
export function identityOf({ ino, ctimeMs }: Status): string {
  return `${ino} ${ctimeMs}`;
}

export async function findQuiet(root: string, known: Tree, now: number): Promise<QuietFolders> {
  const plain = known.folders.filter(({ identity }) => identity !== undefined);
  const { newest } = known;
  // A clock that has been set back dates new changes before old ones.
  if (process.platform !== 'linux' || plain.length < WORTHWHILE || !newest || now < newest + SETTLING_MS)
    return new Map();
  const size = Math.min(MOST_PER_CALL, Math.ceil(plain.length / Math.min(availableParallelism(), 8)));
  const shares = Array.from({ length: Math.ceil(plain.length / size) }, (_, at) =>
    plain.slice(at * size, (at + 1) * size),
  );
  const changed = Promise.all(shares.map((share) => findChanged(root, share, newest)));

  // While find is at work.
  const quiet: QuietFolders = new Map(plain.map((folder) => [folder.path, { folder, directories: [] }]));
  for (const { path } of [...known.folders, ...known.gaps]) {
    const parent = path === '' ? undefined : quiet.get(parentOf(path));
    if (!parent) continue;
    const stats = ifReachable(() => lstatSync(native(`${root}/${path}`)));
    if (stats?.isDirectory()) parent.directories.push(statusOf(nameOf(path), stats));
    else quiet.delete(parent.folder.path);
  }
  for (const path of (await changed).flat()) quiet.delete(path);
  return quiet;
}

/** When find fails, as it does if a folder is gone, all count as changed. */
function findChanged(root: string, folders: Folder[], since: number): Promise<string[]> {
  const paths = folders.map(({ path }) => path);
  const newer = ['!', '-type', 'd', '-newerct', `@${(Math.ceil(since) / 1000).toFixed(3)}`];
  const args = [...paths.map((path) => `./${path}`), '-maxdepth', '1', ...newer, '-printf', '%H\\0'];
  return new Promise<string[]>((resolve) => {
    execFile(FIND, args, { cwd: root, env: {}, maxBuffer: 2 ** 26 }, (error, found) =>
      resolve(error ? paths : found.split('\0').flatMap((path) => (path ? path.slice(2) : []))),
    );
  }).catch(() => paths);
}
