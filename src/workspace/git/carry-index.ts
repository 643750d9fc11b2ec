import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomic } from '../../system/files.ts';
import { GitFiles } from './files.ts';
import { admitted } from './index-checks.ts';
import { type Entry, formatEntries, modifiedAt } from './index-entries.ts';
import { baseChanges, clashesIn, type Paths, planIndex, withChanges } from './index-merge.ts';
import { type IndexRead, readEntries } from './index-reader.ts';
import { IndexTable } from './index-table.ts';
import { type Checkout, keyOf } from './repository.ts';
import type { Round } from './round.ts';
import type { Sides } from './sides.ts';
import { contentOf } from './trees.ts';

const SPARSE_DIRECTORY = '40000';

/** Carries the entries that changed, path by path. The sandbox's file itself never leaves it. */
export async function carryIndex(round: Round, checkout: Checkout): Promise<void> {
  const [hostFiles, ownFiles] = [round.host.at(checkout.entry), round.own.at(checkout.entry)];
  const [hostRead, ownRead] = [readEntries(hostFiles, round.idBytes), readEntries(ownFiles, round.idBytes)];
  const [hostTable, ownTable] = [await expanded(round, hostRead, false), await expanded(round, ownRead, true)];
  if (hostRead && !ownRead && copyWhole(round, checkout, hostTable, hostRead.modified)) return;
  const stored = readIndexBase(round, checkout.entry);
  // With no base, or no index inside, every difference counts as the user's.
  const baseTable = (ownRead && stored) || ownTable;
  const differing = new Set([...hostTable.differences(ownTable), ...hostTable.differences(baseTable)]);
  let [host, own] = [hostTable.around(differing), ownTable.around(differing)];
  const base = baseTable.around(differing);
  const { outward, inward } = planIndex(base, host, own);

  const allowed = await admitted(round, checkout, outward, host);
  for (const path of clashesIn(withChanges(host, allowed))) allowed.delete(path);
  if (replace(round, hostFiles, hostRead, hostTable, allowed)) host = withChanges(host, allowed);
  if (inward.size > 0 && round.canBringIn) {
    for (const path of clashesIn(withChanges(own, inward)))
      if (!inward.has(path)) inward.set(path, host.get(path) ?? []);
    const copiedAt = ownRead ? undefined : hostRead?.modified;
    if (replace(round, ownFiles, ownRead, ownTable, inward, copiedAt)) own = withChanges(own, inward);
  }
  const agreed = baseChanges(base, host, own);
  if (agreed.size > 0 || (baseTable !== stored && stored?.size !== baseTable.size)) {
    writeAtomic(join(round.state, baseName(checkout.entry)), baseTable.with(agreed).bytes);
  }
}

/** With no index inside there is nothing to merge, and so no entry need be decoded. */
function copyWhole(round: Round, { entry }: Checkout, table: IndexTable, modified: number): boolean {
  if (!round.canBringIn || table.size === 0) return false;
  const files = round.own.at(entry);
  // Without its extensions.
  const { bytes } = table.with(new Map());
  if (!files.swap('index', bytes, { isUnchanged: () => files.stamp('index') === '', modified })) return false;
  writeAtomic(join(round.state, baseName(entry)), bytes);
  return true;
}

export function writeIndexBase({ state, idBytes }: Sides, entry: string, entries: Entry[]): void {
  writeAtomic(join(state, baseName(entry)), formatEntries(entries, idBytes));
}

export function forgetIndexBase({ state }: Sides, entry: string): void {
  rmSync(join(state, baseName(entry)), { force: true });
}

function readIndexBase({ state, idBytes }: Sides, entry: string): IndexTable | undefined {
  try {
    return readEntries(new GitFiles(state), idBytes, baseName(entry))?.table;
  } catch {
    return undefined;
  }
}

function baseName(entry: string): string {
  return `index-${keyOf(entry)}`;
}

/**
 * The file keeps its old time. git trusts what an entry says of a file only if that is older than the index, so it
 * compares the content for each new entry, and a forged one hides no change.
 */
function replace(
  round: Round,
  files: GitFiles,
  read: IndexRead | undefined,
  table: IndexTable,
  changes: Paths,
  copiedAt?: number,
): boolean {
  if (changes.size === 0) return false;
  const modified = copiedAt ?? read?.modified ?? 1;
  const doubted = (entry: Entry) => (copiedAt || modifiedAt(entry) >= modified ? entry : { ...entry, stat: undefined });
  const { bytes } = table.with(new Map([...changes].map(([path, entries]) => [path, entries.map(doubted)])));
  const isUnchanged = () => files.stamp('index') === (read?.stamp ?? '');
  if (files.swap('index', bytes, { isUnchanged, modified })) return true;
  round.retry();
  return false;
}

/** A sparse index names whole directories. */
async function expanded(round: Round, read: IndexRead | undefined, isOwn: boolean): Promise<IndexTable> {
  if (!read?.table.isSparse) return read?.table ?? IndexTable.from([], round.idBytes);
  const { entries } = read.table;
  const directories = entries.filter(({ mode }) => mode === SPARSE_DIRECTORY);
  if (isOwn)
    await round.objects.bringOut(
      directories.map(({ id }) => id),
      async () => {},
    );
  // One tree that holds them all takes one listing.
  const input = directories.map(({ id }, at) => `040000 tree ${id}\t${at}\n`).join('');
  const tree = (await round.objects.read(['mktree'], { input })).toString().trim();
  const skipped = (await contentOf(round.objects, tree)).map((file) => {
    const path = file.path.replace(/^(\d+)\//, (_, at) => directories[Number(at)]?.path ?? '');
    return { ...file, path, stage: 0, isSkipped: true };
  });
  return IndexTable.from([...entries.filter(({ mode }) => mode !== SPARSE_DIRECTORY), ...skipped], round.idBytes);
}
