import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../errors.ts';
import { INSIDE } from '../policy/inside.ts';
import { INDEX_SUFFIX, isTable, type Seed, type Table } from '../protocol/seed.ts';
import { type Format, JSON_FORMAT, readDocument, writeDocument } from './documents.ts';
import { reconcile, same } from './reconcile.ts';
import { copyChanges, linkEntries, removeIfDangling } from './trees.ts';

/** Where the home remembers what it last took from the mirror, to tell the host's changes from its own. */
const TAKEN = '.local/state/lea/taken';

export async function plant(home: string, seeds: Seed[], mirror: string = INSIDE.host): Promise<void> {
  for (const seed of seeds) {
    const path = join(home, seed.path);
    if ('merge' in seed) {
      update(path, JSON_FORMAT, (before) => merge(before, seed.merge));
    } else {
      await take(seed, path, mirror, join(home, TAKEN)).catch((error) => {
        process.stderr.write(`lea: warning: ~/${seed.path} lacks some of your settings: ${messageOf(error)}\n`);
      });
    }
  }
}

async function take(seed: Exclude<Seed, { merge: object }>, path: string, mirror: string, taken: string) {
  if ('link' in seed) return relink(join(mirror, seed.link), path, join(taken, `${seed.link}.json`));
  const name = 'copy' in seed ? seed.copy + INDEX_SUFFIX : seed.follow;
  const format = name.endsWith('.toml') ? await import('smol-toml') : JSON_FORMAT;
  const theirs = readDocument(join(mirror, name), format);
  if (theirs === undefined) return;
  const base = readDocument(join(taken, name), format) ?? {};
  if ('copy' in seed) {
    // What has been deleted wholesale is wanted afresh, not gone for good.
    const isIntact = Object.keys(base).some((file) => existsSync(join(path, file)));
    copyChanges(join(mirror, seed.copy), path, isIntact ? base : {}, theirs);
  } else {
    update(path, format, (ours) => (ours ? reconcile(base, ours, theirs) : theirs));
  }
  if (!same(base, theirs)) writeDocument(join(taken, name), theirs, format);
}

function relink(source: string, target: string, memo: string): void {
  const before = readDocument(memo) ?? {};
  for (const link of Object.keys(before)) removeIfDangling(link);
  const after = Object.fromEntries(linkEntries(source, target).map((link) => [link, true]));
  if (!same(before, after)) writeDocument(memo, after);
}

function update(path: string, format: Format, change: (before: Table | undefined) => unknown): void {
  const before = readDocument(path, format);
  const after = change(before);
  // Another run's agent may be using the file, so it is left alone when nothing changes.
  if (isTable(after) && !same(after, before ?? {})) writeDocument(path, after, format);
}

function merge(base: unknown, change: unknown): unknown {
  if (!isTable(base) || !isTable(change)) return change;
  const changed = Object.entries(change).map(([key, value]) => [key, merge(base[key], value)]);
  return { ...base, ...Object.fromEntries(changed) };
}
