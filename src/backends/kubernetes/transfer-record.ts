import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ABSENT, DIRECTORY } from '../../protocol/transfer.ts';
import { ifPresent, writeAtomic } from '../../system/files.ts';
import { PathTable } from '../../system/path-table.ts';

/** What the host knows of one tree: versions, by path. */
export interface TreeRecord {
  /** What both ends last had. An end that has something else has changed it. */
  base: PathTable;
  /** What the pod has said that it has. */
  listing: PathTable;
  /** Sent, with no word yet of whether the pod took it. */
  sent: PathTable;
  /** About to be put in place here. */
  arriving: PathTable;
  /** Not worth sending again until a pull has looked. */
  refused: PathTable;
  known: PathTable;
  epoch: string;
  directory: string;
}

export async function loadRecord(directory: string): Promise<TreeRecord> {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const load = (name: string) => PathTable.load(join(directory, name), { isSummed: name === 'listing' });
  return {
    base: await load('base'),
    listing: await load('listing'),
    sent: await load('sent'),
    arriving: await load('arriving'),
    refused: await load('refused'),
    known: await load('known'),
    epoch: ifPresent(() => readFileSync(join(directory, 'epoch'), 'utf8')) ?? '',
    directory,
  };
}

/** What the pod has made or changed, and no pull has taken. A directory's path ends in a slash. */
export async function unfetchedIn(directory: string): Promise<string[]> {
  const { base, listing } = await loadRecord(directory);
  return listing
    .entries()
    .filter(([path, version]) => version !== base.get(path))
    .map(([path, version]) => (version === DIRECTORY ? `${path}/` : path));
}

/** A new tree in the pod has nothing in common with the host's, so what it lacks has not been deleted. */
export function beginEpoch(record: TreeRecord, epoch: string): void {
  for (const table of [record.base, record.listing, record.sent, record.refused]) table.clear();
  writeAtomic(join(record.directory, 'epoch'), epoch, { durable: true });
  record.epoch = epoch;
}

export function setVersion(table: PathTable, path: string, version: string): void {
  table.set(path, version === ABSENT ? undefined : version);
}
