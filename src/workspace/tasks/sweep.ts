import { join } from 'node:path';
import { namesIn, readSmallFile } from '../../system/files.ts';
import type { Tree } from '../snapshots/format.ts';
import { ifIntact, Objects } from '../snapshots/objects.ts';
import { removeCopy } from './copy.ts';
import { readHeld } from './held.ts';
import { readProgress } from './progress.ts';
import type { TaskStore } from './store.ts';
import { type Edit, lastSeen } from './trees.ts';

/** Deletes what no task needs any more, and with the last task all that they shared. The caller holds the lock. */
export function sweep(store: TaskStore): void {
  const tasks = store.list();
  const held = readHeld(store);
  if (tasks.length + held.length === 0) return removeCopy(store.directory);
  const isLeftOver = (name: string) => !name.startsWith('.') && !store.task(name).exists;
  for (const name of namesIn(store.directory).filter(isLeftOver)) removeCopy(join(store.directory, name));
  if (tasks.length === 0) for (const path of [store.borrowed, store.seen]) removeCopy(path);
  const used = tasks.map(({ outgoing }) => readSmallFile(outgoing, 64)?.toString());
  for (const name of namesIn(store.outgoing)) if (!used.includes(name)) removeCopy(join(store.outgoing, name));

  const objects = new Objects(store.objects);
  // What a damaged task needs is unknown.
  const wanted = ifIntact(() => {
    const all = tasks.map(readProgress);
    const edits: Edit[] = all.flatMap(({ applied, reviewed = [], applies }) => [
      ...applied,
      ...reviewed,
      ...applies.flatMap(({ edits, unfinished }) => [
        ...edits,
        ...(unfinished?.writes ?? []),
        ...(unfinished?.held ?? []),
      ]),
    ]);
    const seen = [store, ...tasks].flatMap((one): Tree | [] => lastSeen(one.seen)?.tree ?? []);
    const trees = [...all.map(({ tree }) => objects.tree(tree)), ...seen];
    const listings = [...new Set(trees.flatMap(({ folders }) => folders.map(({ listing }) => listing)))];
    const entries = [
      ...listings.flatMap((listing) => objects.entries(listing)),
      ...[...edits, ...held].flatMap(({ before, after }) => [before ?? [], after ?? []].flat()),
    ];
    return new Set([...all.map(({ tree }) => tree), ...listings, ...entries.map(({ content }) => content)]);
  });
  if (wanted) objects.keepOnly(wanted);
}
