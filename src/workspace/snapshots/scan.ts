import { readlinkSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { LeaError } from '../../errors.ts';
import { childOf, lineage, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, withFile } from '../../system/pinned.ts';
import { pacer } from '../../system/waiting.ts';
import { type Coverage, SnapshotCoverage } from './coverage.ts';
import { databaseOf, databasesAmong } from './databases.ts';
import type { Entry, Folder, Gap, Scope, Tree } from './format.ts';
import { isReadOnly, mountPointsFor, unitsPast, weightOf } from './limit.ts';
import { ifIntact, type Objects } from './objects.ts';
import { addTime, findQuiet, identityOf } from './quiet.ts';
import { inodeOf, SETTLING_MS, type Status, stampOf, statusIn, statusOf } from './status.ts';
import { StoredTree } from './stored-tree.ts';
import { type Visit, walk } from './walk.ts';

const TRIES = 5;

export interface ScanOptions {
  scope: Scope;
  /** A recent tree, which spares reading what has not changed. */
  known?: Tree | undefined;
  /** The last run's tree: what it covered stays covered. Or, for a comparison, the tree to compare with. */
  earlier?: Tree | undefined;
  isComparison?: boolean;
  /** In place of a snapshot's. */
  coverage?: Coverage;
  /** Reads the status of every file itself. */
  isThorough?: boolean;
  /** A file that it turns down is hashed and not copied. Such a tree can be compared, but not kept. */
  isCopied?(path: string, size: number): boolean;
  now?: number;
}

interface Scanning extends ScanOptions {
  root: string;
  objects: Objects;
  now: number;
}

/** Stores a workspace as it is. `root` has no link in it. */
export async function scan(root: string, objects: Objects, options: ScanOptions): Promise<Tree> {
  const began = Date.now();
  const { scope, isComparison = false, now = began } = options;
  const scanning = { ...options, root, objects, now };
  const known = options.known?.scope && new StoredTree(objects, options.known);
  const earlier =
    options.earlier === options.known && known ? known : options.earlier && new StoredTree(objects, options.earlier);
  const coverage = options.coverage ?? new SnapshotCoverage(root, scope, { earlier, isComparison });
  const maySkip = known && !options.isThorough && isDeepStrictEqual(known.tree.scope, scope);
  const quiet = maySkip ? await findQuiet(root, known.tree) : new Map();
  const { visits, units, gaps: passedOver } = await walk(root, { coverage, limit: scope.limit, known, quiet });

  const excess = unitsPast(scope.limit, new Map([...units].map(([unit, { weight }]) => [unit, weight])));
  const tooLarge = [...excess].flatMap((unit) => units.get(unit)?.members ?? []);
  const settle = (gaps: Gap[]) => (isComparison ? gaps : widened(gaps, visits));
  const leftOut = [...passedOver, ...tooLarge.map((member): Gap => ({ ...member, why: 'too large' }))];
  const gaps = settle([...leftOut, ...restOfDatabases(leftOut, visits)]);
  const isCovered = outsideOf(gaps);
  const isAnyLeftOut = gaps.some(isReadOnly);

  const folders: Folder[] = [];
  const breathe = pacer();
  for (const visit of visits.filter(({ path }) => isCovered(path))) {
    const { path, status, unchanged } = visit;
    if (unchanged) {
      folders.push(unchanged);
      continue;
    }
    const files = isAnyLeftOut ? visit.files.filter(({ name }) => isCovered(childOf(path, name))) : visit.files;
    const store = () =>
      storeFolder(
        scanning,
        { ...visit, files, isPlain: visit.isPlain && files.length === visit.files.length },
        known?.folders.get(path),
      );
    const stored = path === '' ? store() : ifReachable(store);
    if (stored) folders.push(stored.folder);
    gaps.push(...(stored?.unread ?? [{ path, why: 'unreadable', inode: inodeOf(status) } as const]));
    const breath = breathe();
    if (breath) await breath;
  }
  const all = settle(gaps);
  const isKept = outsideOf(all);
  const rules = [...coverage.rules.patterns];
  return { version: 1, folders: folders.filter(({ path }) => isKept(path)), gaps: all, rules, scope, began };
}

/** A database and its logs are left out together, even where git ignores only some of them. */
function restOfDatabases(gaps: Gap[], visits: Visit[]): Gap[] {
  const reasons = new Map(gaps.filter(isReadOnly).map(({ path, why }) => [databaseOf(path), why]));
  const known = new Set(gaps.map(({ path }) => path));
  const directories = new Set([...reasons.keys()].map(parentOf));
  return visits
    .filter(({ path }) => directories.has(path))
    .flatMap((visit) =>
      visit.files.flatMap((file) => {
        const path = childOf(visit.path, file.name);
        const why = reasons.get(databaseOf(path));
        return why && !known.has(path) ? { path, why, inode: inodeOf(file) } : [];
      }),
    );
}

/** What is left out must be read-only, so it grows to paths that can be mounted. */
function widened(gaps: Gap[], visits: Visit[]): Gap[] {
  const readOnly = new Map(gaps.filter(isReadOnly).map((gap) => [gap.path, gap]));
  const points = mountPointsFor([...readOnly.keys()]).map((path): Gap => {
    const directory = readOnly.has(path) ? undefined : visits.find((visit) => visit.path === path);
    const why = [...readOnly.values()].find((gap) => lineage(gap.path).includes(path))?.why ?? 'too large';
    return readOnly.get(path) ?? { path, why, inode: directory && inodeOf(directory.status) };
  });
  return [...gaps.filter((gap) => !isReadOnly(gap)), ...points];
}

function outsideOf(gaps: Gap[]): (path: string) => boolean {
  const paths = new Set(gaps.filter(isReadOnly).map(({ path }) => path));
  return (path) => paths.size === 0 || !lineage(path).some((step) => paths.has(step));
}

function storeFolder(scanning: Scanning, visit: Visit, known: Folder | undefined): { folder: Folder; unread: Gap[] } {
  const { path, status, files } = visit;
  const { objects, now } = scanning;
  const stamp = stampOf(files, now);
  const isSame = stamp !== undefined && stamp === known?.stamp;
  const { entries, unread } = isSame ? { entries: [], unread: [] } : readFiles(scanning, visit, known);
  const isWhole = isSame || (entries.length === files.length && entries.every((entry) => entry.stamp));
  // A directory that has settled and holds only such files may later be taken on find's word.
  const isPlain = visit.isPlain && isWhole && status.ctimeMs <= now - SETTLING_MS && native(path) === path;
  const folder: Folder = {
    path,
    ...accessOf(status),
    listing: isSame ? known.listing : objects.putValue({ version: 1, entries }),
    stamp: isWhole ? stamp : undefined,
    identity: isPlain ? identityOf(status) : undefined,
    times: isPlain ? files.reduce((sum, { ctimeMs }) => addTime(sum, ctimeMs), 0) : undefined,
    weight: visit.isIgnored ? weightOf(files) : undefined,
  };
  return { folder, unread };
}

/** A database that is written while it is copied would be torn, so its directory is then read again. */
function readFiles(scanning: Scanning, { path, files }: Visit, known: Folder | undefined) {
  const { root, objects, isComparison } = scanning;
  const before = new Map(known && ifIntact(() => objects.entries(known.listing))?.map((entry) => [entry.name, entry]));
  const databases = databasesAmong(isComparison ? [] : files.map(({ name }) => name));
  return inDirectory(root, path, LIST, (handle) => {
    for (let tries = 1; ; tries++) {
      const changedAt = (name: string) => statusIn(handle, name)?.ctimeMs;
      const times = new Map([...databases].map((name) => [name, changedAt(name)]));
      const unread: Gap[] = [];
      const entries = files.flatMap((listed) => {
        const file = databases.size > 0 ? statusIn(handle, listed.name) : listed;
        const entry = file && ifReachable(() => readEntry(scanning, { handle, path }, file, before.get(file.name)));
        // A file that has gone meanwhile was not left out.
        if (!entry && statusIn(handle, listed.name)?.ino === listed.ino) {
          unread.push({ path: childOf(path, listed.name), why: 'unreadable', inode: inodeOf(listed) });
        }
        return entry ?? [];
      });
      const torn = [...databases].find((name) => changedAt(name) !== times.get(name));
      if (torn === undefined) return { entries, unread };
      if (tries === TRIES) throw keepsChanging(childOf(path, torn));
    }
  });
}

function readEntry(
  { objects, now, isCopied = () => true }: Scanning,
  { handle, path }: { handle: string; path: string },
  file: Status,
  known: Entry | undefined,
): Entry {
  if (known?.stamp !== undefined && known.stamp === stampOf([file], now)) return known;
  if (file.kind === 'link') {
    return entryOf(file, objects.put(readlinkSync(native(`${handle}/${file.name}`), 'buffer')), now);
  }
  return withFile(handle, file.name, (fd, stats) => {
    const content = isCopied(childOf(path, file.name), stats.size)
      ? objects.putFile(fd, stats.size)
      : objects.hashFile(fd, stats.size);
    return entryOf(statusOf(file.name, stats), content, now);
  });
}

function entryOf(file: Status, content: string, now: number): Entry {
  const { name, size, ctimeMs } = file;
  const kind = file.kind === 'link' ? 'link' : 'file';
  return { name, kind, ...accessOf(file), size, content, changed: ctimeMs, stamp: stampOf([file], now) };
}

function accessOf(status: Status) {
  return { mode: status.mode, uid: status.uid, gid: status.gid, inode: inodeOf(status) };
}

function keepsChanging(path: string): LeaError {
  return new LeaError(
    `${path} keeps changing, so no sound copy of it can be made.`,
    'Stop the program that writes it, add it to workspace.scratch, or start without a snapshot: --no-snapshot',
  );
}
