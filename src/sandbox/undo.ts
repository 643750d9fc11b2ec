import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { writeStored } from '../control/stored.ts';
import { LeaError } from '../errors.ts';
import { telling, withLock } from '../host/lock.ts';
import { isWithin } from '../policy/paths.ts';
import { requireDirectory } from '../workspace/locate.ts';
import { type Summary, summaryOf, withOutcomes } from '../workspace/snapshots/history.ts';
import { type Review, review, type Selection, takeBack, type Undone } from '../workspace/snapshots/review.ts';
import { noSnapshots, Shelf } from '../workspace/snapshots/shelf.ts';
import { auditOrWarn } from './audit/record.ts';
import { knownSandboxes } from './record.ts';
import type { Caller, Situation } from './situation.ts';
import { liveLeases } from './tenancy.ts';
import {
  beginUndo,
  describeInterruption,
  dropUnfinishedUndo,
  logInterruption,
  readUnfinishedUndo,
  type UnfinishedUndo,
  undoEvent,
} from './unfinished-undo.ts';
import { hiddenNow } from './view.ts';

/** The newest first. */
export async function listSnapshots(situation: Situation): Promise<Summary[]> {
  if (!existsSync(situation.files.snapshots)) return [];
  const shelf = shelfOf(situation);
  if (!existsSync(shelf.workspace)) return shelf.list().map(summaryOf);
  return shelf.locked(async () => {
    const all: Summary[] = [];
    for await (const snapshot of withOutcomes(shelf)) all.push(summaryOf(snapshot));
    return all;
  });
}

export function hasRunSnapshot(situation: Situation): boolean {
  return (
    existsSync(situation.files.snapshots) &&
    shelfOf(situation)
      .list()
      .some(({ before }) => before === 'run')
  );
}

export function damagedSnapshots(situation: Situation): string[] {
  return existsSync(situation.files.snapshots) ? shelfOf(situation).damaged() : [];
}

export function reviewWorkspace(situation: Situation, selection: Selection): Promise<Review> {
  const { place, files } = situation;
  requireDirectory(place.workspace);
  return review(shelfOf(situation), { ...selection, hidden: hiddenNow(place.workspace, files) });
}

/**
 * Holds the sandbox's lock, so that no run starts in the middle. `listen` is called as the first file is about to
 * change, and gives the signal that interrupts the work.
 */
export function undoWorkspace(
  caller: Caller,
  situation: Situation,
  selection: Selection,
  reviewed: Review,
  listen: () => AbortSignal,
): Promise<Undone> {
  const { files, place } = situation;
  const { paths = [], git = false } = selection;
  const to = reviewed.snapshot.id;
  const undo = async () => {
    requireNoRun(caller, situation);
    const earlier = readUnfinishedUndo(files);
    const isResumed = earlier?.to === to && settles(earlier, selection, to);
    let begun: UnfinishedUndo | undefined;
    const begin = (saved: string) => {
      const signal = listen();
      const wayBack = isResumed ? earlier.wayBack : saved;
      begun = beginUndo(files, { workspace: place.workspace, to, paths, git, wayBack });
      return signal;
    };
    const hidden = hiddenNow(place.workspace, files);
    const undone = await takeBack(shelfOf(situation), { ...selection, hidden }, reviewed, begin);
    if (begun && undone.isInterrupted) {
      await logInterruption(caller, files, begun);
      const { cause, fix } = describeInterruption(begun);
      throw new LeaError(cause, fix);
    }
    if (earlier && !settles(earlier, selection, to)) writeStored(files.undo, earlier);
    else dropUnfinishedUndo(files);
    await auditOrWarn(caller, undoEvent(files, to, undone.failures.length === 0 ? 'changed' : 'failed'));
    return { ...undone, saved: begun?.wayBack ?? undone.saved };
  };
  return withLock(files.lock, undo, telling(caller.report, `finish with ${files.id}`));
}

/** An undo that finds nothing to do still settles one that was killed after its last file, or before its first. */
export function settleUndo({ files }: Situation, selection: Selection, { snapshot }: Review): void {
  const earlier = readUnfinishedUndo(files);
  if (earlier && settles(earlier, selection, snapshot.id)) dropUnfinishedUndo(files);
}

/** Whether an undo to `to` covers all that an unfinished one may have touched. */
function settles(earlier: UnfinishedUndo, { paths = [], git }: Selection, to: string): boolean {
  const isSame = to === earlier.to && isDeepStrictEqual(paths, earlier.paths);
  return (paths.length === 0 || isSame) && (git === true || !earlier.git);
}

/** A run in a workspace above or below this one writes to the same files. */
export function requireNoRun({ paths }: Caller, { place: { workspace } }: Situation): void {
  for (const { files, record } of knownSandboxes(paths)) {
    const other = record.place.workspace;
    const [lease] = isWithin(other, workspace) || isWithin(workspace, other) ? liveLeases(files) : [];
    if (!lease) continue;
    throw new LeaError(
      `${lease.program} is still running in ${other}.`,
      `Let it finish, or end it with: lea stop ${files.id}`,
    );
  }
}

function shelfOf({ files, place }: Situation): Shelf {
  if (!existsSync(files.snapshots)) throw noSnapshots();
  return new Shelf(files.snapshots, place.workspace);
}
