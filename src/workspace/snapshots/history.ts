import { isAlive } from '../../system/processes.ts';
import { attribute, outcomeOf } from './attribution.ts';
import type { Outcome, Snapshot } from './format.ts';
import { holdsRefs, marksRepository } from './git-files.ts';
import { ifIntact, Objects } from './objects.ts';
import { describesWorktree } from './other-checkouts.ts';
import { mayHaveChanged, type SnapshotStore } from './store.ts';

/* What each run did, and so which snapshot `lea diff` and `lea undo` go by. The caller holds the snapshots' lock. */

const MAX_REFS_BYTES = 128 << 20;

/** A snapshot as users see it. `changed` is missing while its run goes on, and if its parts are damaged. */
export type Summary = Pick<Snapshot, 'id' | 'before' | 'program' | 'taken' | 'ended'> & Partial<Outcome>;

export function isUnderWay({ ended, holder }: Snapshot): boolean {
  return ended === undefined && holder !== undefined && isAlive(holder);
}

export function summaryOf({ id, before, program, taken, ended, outcome }: Snapshot): Summary {
  return { id, before, program, taken, ended, ...outcome };
}

/** What has changed since a snapshot was taken. It stores nothing. */
export async function measure(store: SnapshotStore, snapshot: Snapshot): Promise<Outcome | undefined> {
  const then = ifIntact(() => store.treeOf(snapshot));
  if (!then) return undefined;
  const objects = new Objects(store.objects.directory, { temporary: true });
  const isCopied = (path: string, size: number) =>
    size <= MAX_REFS_BYTES && [holdsRefs, marksRepository, describesWorktree].some((test) => test(path));
  const now = await store.scanToCompare(then, { known: then.tree, isCopied }, objects);
  return ifIntact(() => outcomeOf(attribute({ workspace: store.workspace, objects }, snapshot, [then, now])));
}

/** The snapshots, the newest first. A run that was not counted as it ended is counted up to the next snapshot. */
export async function* withOutcomes(store: SnapshotStore): AsyncGenerator<Snapshot> {
  let next: Snapshot | undefined;
  for (const snapshot of store.list()) {
    const isToCount = snapshot.before === 'run' && !snapshot.outcome && !isUnderWay(snapshot);
    const between = (later: Snapshot) =>
      ifIntact(() => outcomeOf(attribute(store, snapshot, [store.treeOf(snapshot), store.treeOf(later)])));
    yield isToCount ? { ...snapshot, outcome: next ? between(next) : await measure(store, snapshot) } : snapshot;
    next = snapshot;
  }
}

/** The last run that changed something, or may have. If none did, the last run. */
export async function baselineOf(store: SnapshotStore): Promise<Snapshot | undefined> {
  const runs = store.list().filter(({ before }) => before === 'run');
  if (runs.length < 2) return runs[0];
  for await (const snapshot of withOutcomes(store)) if (mayHaveChanged(snapshot)) return snapshot;
  return runs[0];
}

/** The first undo, or run that may have changed something, to begin once a snapshot's own had ended. */
export async function nextChange(store: SnapshotStore, snapshot: Snapshot): Promise<Snapshot | undefined> {
  if (isUnderWay(snapshot)) return undefined;
  let next: Snapshot | undefined;
  for await (const later of withOutcomes(store)) {
    if (later.id === snapshot.id || later.taken < (snapshot.ended ?? snapshot.taken)) break;
    if (later.before === 'undo' || mayHaveChanged(later)) next = later;
  }
  return next;
}

/** The runs before a snapshot whose changes were not undone, the newest first. */
export async function earlierChanges(store: SnapshotStore, { id, before }: Snapshot): Promise<Summary[]> {
  const found: Summary[] = [];
  // Whoever takes an undo back wants the runs' changes.
  if (before === 'undo' || store.list().at(-1)?.id === id) return found;
  let skipTo: string | undefined = id;
  for await (const snapshot of withOutcomes(store)) {
    if (skipTo === undefined) {
      if (snapshot.outcome?.changed) found.push(summaryOf(snapshot));
      skipTo = snapshot.undidTo;
    } else if (snapshot.id === skipTo) skipTo = undefined;
  }
  return found;
}
