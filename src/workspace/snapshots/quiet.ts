import { execFile } from 'node:child_process';
import { lstatSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { promisify } from 'node:util';
import { nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable } from '../../system/pinned.ts';
import type { Folder, Tree } from './format.ts';
import { type Status, statusOf } from './status.ts';

/*
 * Node takes several times as long as git to read the status of every file. So the system's find, on several cores,
 * reads their change times, and only the directories where one differs are looked at here.
 */

const run = promisify(execFile);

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

export async function findQuiet(root: string, known: Tree): Promise<QuietFolders> {
  const plain = known.folders.filter(({ identity, times }) => identity !== undefined && times !== undefined);
  if (!isWorthwhile(plain)) return new Map();
  const finding = findTimes(root, plain);

  // While find is at work.
  const quiet: QuietFolders = new Map(plain.map((folder) => [folder.path, { folder, directories: [] }]));
  for (const { path } of [...known.folders, ...known.gaps]) {
    const parent = path === '' ? undefined : quiet.get(parentOf(path));
    if (!parent) continue;
    const stats = ifReachable(() => lstatSync(native(`${root}/${path}`)));
    if (stats?.isDirectory()) parent.directories.push(statusOf(nameOf(path), stats));
    else quiet.delete(parent.folder.path);
  }
  const found = await finding;
  for (const { path, times } of plain) if (found.get(path) !== times) quiet.delete(path);
  return quiet;
}

/** A sum, and not the latest, since a clock that has been set back dates new changes before old ones. */
export function addTime(sum: number, ctimeMs: number): number {
  return (sum + Math.floor(ctimeMs)) % 2 ** 48;
}

/** The sums of the change times in these folders, by path. None where find is missing, or would not pay. */
export async function findTimes(root: string, folders: Folder[]): Promise<Map<string, number>> {
  if (!isWorthwhile(folders)) return new Map();
  const size = Math.min(MOST_PER_CALL, Math.ceil(folders.length / Math.min(availableParallelism(), 8)));
  const shares = Array.from({ length: Math.ceil(folders.length / size) }, (_, at) =>
    folders.slice(at * size, (at + 1) * size).map(({ path }) => path),
  );
  return new Map((await Promise.all(shares.map((paths) => sumTimes(root, paths)))).flat());
}

function isWorthwhile(folders: Folder[]): boolean {
  return process.platform === 'linux' && folders.length >= WORTHWHILE;
}

/** None if find fails, as it does when a folder is gone. */
async function sumTimes(root: string, paths: string[]): Promise<[path: string, sum: number][]> {
  const print = ['-type', 'd', '-printf', '%d/\\n', '-o', '-printf', '%C@\\n'];
  const args = [...paths.map((path) => `./${path}`), '-maxdepth', '1', ...print];
  const found = await run(FIND, args, { cwd: root, env: {}, maxBuffer: 2 ** 26 }).catch(() => undefined);
  // Each folder begins with its own line, at depth 0.
  const sums = (found?.stdout.split('0/\n').slice(1) ?? []).map((lines) =>
    lines.split('\n').reduce((sum, line) => (line === '' || line === '1/' ? sum : addTime(sum, milliseconds(line))), 0),
  );
  return sums.length === paths.length ? sums.map((sum, at) => [paths[at] ?? '', sum]) : [];
}

/** Reckoned as Node does, so that both round alike. */
function milliseconds(time: string): number {
  const point = time.indexOf('.');
  return Number(time.slice(0, point)) * 1e3 + Number(time.slice(point + 1, point + 10)) / 1e6;
}
