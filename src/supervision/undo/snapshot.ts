import { relative } from 'node:path';
import { LeaError, messageOf } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { scopeOf, writeReadOnly } from '../../sandbox/read-only.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';
import { telling } from '../../system/lock.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { Scope, Snapshot, Tree } from '../../workspace/snapshots/format.ts';
import { measure } from '../../workspace/snapshots/history.ts';
import { isReadOnly } from '../../workspace/snapshots/limit.ts';
import { SnapshotStore } from '../../workspace/snapshots/store.ts';
import { dropUnfinishedUndo } from './unfinished.ts';

const PATIENCE_MS = 2_000;

export interface RunSnapshot {
  /** Counts what the run changed. To be called once it and its leftovers have ended. */
  close(report: Reporter): Promise<void>;
  /** For a run that never started. */
  discard(): Promise<void>;
}

interface RunFacts {
  id: string;
  program: string;
  /** The hidden and held files, which it cannot write on the host. */
  covered: string[];
}

/** Takes a run's snapshot, and notes what must be read-only for want of a copy. */
export async function snapshotRun(
  caller: Caller,
  launch: Launch,
  { id, program, covered }: RunFacts,
): Promise<RunSnapshot> {
  const { report, paths } = caller;
  const { files, place, resolved } = launch;
  const scope = scopeOf(resolved.settings.workspace);
  const slow = setTimeout(() => report.note('taking a snapshot; the next will be quicker'), PATIENCE_MS);
  try {
    const store = new SnapshotStore(files.snapshots, place.workspace, place.git);
    const take = async () => {
      try {
        const tree = await store.scan(scope);
        for (const path of scratchInVain(tree, scope)) {
          report.warn(`${path} is in workspace.scratch but stays covered: git must ignore it and track nothing in it`);
        }
        const readOnly = tree.gaps.filter(isReadOnly).map(({ path, why }) => ({ path, why }));
        writeReadOnly(files, scope, readOnly);
        return store.add(tree, { id, before: 'run', program, writable: writableIn(launch, covered) });
      } catch (error) {
        // Half a snapshot must not keep the disk full.
        store.sweep();
        throw error;
      }
    };
    const snapshot = await store.locked(take, telling(report, 'finish with the snapshots'));
    const tidily = (work: () => void | Promise<void>, teller = report) =>
      store.locked(work).catch((error) => teller.warn(`could not tidy the snapshots: ${messageOf(error)}`));
    const close = async () => {
      // A run that could not be counted now is counted later.
      store.close({ ...snapshot, outcome: await measure(store, snapshot).catch(() => undefined) });
      dropUnfinishedUndo(files);
    };
    const discard = () => {
      store.discard(snapshot);
      // A busy sandbox may have refused the new mounts, and others must still be able to join it.
      writeReadOnly(files, scope, launch.view.readOnly);
    };
    return { close: (teller) => tidily(close, teller), discard: () => tidily(discard) };
  } catch (error) {
    const isOwn = error instanceof LeaError && error.fix.includes('--no-snapshot');
    const fix = isOwn ? error.fix : `Check the free space in ${paths.state}, or start without one: --no-snapshot`;
    throw new LeaError(`Could not take a snapshot: ${messageOf(error)}`, fix);
  } finally {
    clearTimeout(slow);
  }
}

function scratchInVain({ folders }: Tree, { scratch }: Scope): string[] {
  return scratch.filter((path) => folders.some((folder) => folder.path === path));
}

/** What is read-only only for want of a copy is a gap in the snapshot, and may be writable once it has been taken. */
function writableIn({ plan, view }: Launch, covered: string[]): Snapshot['writable'] {
  const mounts = plan.mounts.filter(({ target }) => isWithin(target, plan.workspace));
  return mounts
    .map(({ source, target, writable }): [string, boolean] => [
      relative(plan.workspace, target),
      writable && source === target,
    ])
    .filter(([path]) => !view.readOnly.some((one) => one.path === path))
    .concat(covered.map((path) => [path, false]));
}
