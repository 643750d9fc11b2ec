import { LeaError } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import type { ApplyResult, SyncResult } from '../../protocol/task-status.ts';
import type { UsersCheckout } from '../../sandbox/tasks/checkout.ts';
import { findRenames } from '../../workspace/snapshots/renames.ts';
import { MAX_TEXT_BYTES } from '../../workspace/snapshots/text.ts';
import { Files } from '../../workspace/tasks/files.ts';
import { joinHeld, readHeld, withHeld } from '../../workspace/tasks/held.ts';
import { type Conflict, planMerge } from '../../workspace/tasks/merge.ts';
import { groundOf, hasMarks } from '../../workspace/tasks/merge-text.ts';
import { type Progress, type Work, writeProgress } from '../../workspace/tasks/progress.ts';
import { type Edit, editsBetween, State } from '../../workspace/tasks/trees.ts';

/* The two ways of a merge: a task's work into the checkout, and the checkout's newer state into a task. */

const [TASK, CHECKOUT] = ['task', 'checkout'];

/** It writes nothing. Held files count as they will be once they are accepted. */
export function mergeIntoCheckout(
  work: Work,
  git: string,
  edits: Edit[],
): { writes: Edit[]; conflicts: ApplyResult['conflicts'] } {
  const { task, objects } = work;
  const files = withHeld(new Files(task.store.workspace, objects), joinHeld(readHeld(task.store)));
  const merge = planMerge(edits, groundOf(git, objects, files, [CHECKOUT, TASK]));
  const open = unresolved(work, edits).map(({ path, beside }) => ({
    path,
    why: beside ? `${beside} is still in the task` : 'it still has conflict marks in the task',
    isUnresolved: true as const,
  }));
  const others = merge.conflicts.filter(({ path }) => !open.some((one) => one.path === path));
  return { writes: merge.writes, conflicts: [...open, ...others.map(({ path, why }) => ({ path, why }))] };
}

/** Afterwards the checkout's state is the task's base, so what it makes of a conflict applies cleanly. */
export async function mergeIntoTask(work: Work, users: UsersCheckout): Promise<SyncResult> {
  const { task, objects, progress, base } = work;
  const open = unresolved(work, work.edits);
  if (open.length > 0) {
    const fix = `Resolve that first, for instance with: lea --task ${task.name} claude`;
    throw new LeaError(`The task ${task.name} still has a conflict in ${some(open.map(({ path }) => path))}.`, fix);
  }
  const tree = await users.scan(task.store, objects, await users.excludes());
  // Without them, this would take its own held files from the task.
  const applied = joinHeld(readHeld(task.store)).filter((held) => held.task === task.name);
  const checkout = new State(objects, tree, applied);
  const files = new Files(task.copy, objects);
  // What the user has edited goes along with the task's new name for it.
  const renamed = new Map(findRenames(objects, work.edits).map(({ from, to }) => [from.path, to.path]));
  const edits = editsBetween(objects, base, checkout).map((edit) => {
    const path = renamed.get(edit.path);
    return path !== undefined && edit.after && !checkout.has(path) ? { ...edit, path } : edit;
  });
  const merge = planMerge(edits, groundOf(users.host.git, objects, files, [TASK, CHECKOUT]));

  const nothing = {
    name: '',
    kind: 'file' as const,
    mode: 0o644,
    uid: 0,
    gid: 0,
    changed: 0,
    size: 0,
    content: objects.put(Buffer.alloc(0)),
  };
  const shown = merge.conflicts.map((conflict) => {
    const { path, why, marked } = conflict;
    const beside = marked ? undefined : besideOf(conflict);
    return {
      path,
      why,
      beside,
      write: marked ?? { path: beside ?? path, after: edits.find((edit) => edit.path === path)?.after ?? nothing },
    };
  });
  const conflicts = shown.map(({ path, beside }) => ({ path, beside }));
  // First, so that marks which a killed sync has left are not applied.
  writeProgress(task, { ...progress, conflicts, reviewed: undefined });
  const failures = files.write([...merge.writes, ...shown.map(({ write }) => write)]);
  const failed = new Set(failures.map(({ path }) => shown.find(({ beside }) => beside === path)?.path ?? path));
  // What could not be brought in, or was left out of the scan, keeps its base.
  const kept = [...failed, ...tree.gaps.flatMap(({ path }) => [path, ...base.filesUnder(path)])].filter(
    (path) => failed.has(path) || base.entry(path),
  );
  const versions = [...applied, ...kept.map((path) => ({ path, after: base.entry(path) }))];
  writeProgress(task, { ...progress, tree: objects.putValue(tree), applied: versions, conflicts, reviewed: undefined });
  if (failures.length > 0) {
    const names = some(failures.map(({ path, reason }) => `${path} (${reason})`));
    throw new LeaError(
      `Could not write ${names} in the task.`,
      `The rest is there. Run it again: lea sync ${task.name}`,
    );
  }
  return {
    updated: merge.writes.flatMap(({ path, after }) => (after ? path : [])),
    deleted: merge.writes.flatMap(({ path, after }) => (after ? [] : path)),
    conflicts: shown.map(({ path, why, beside }) => ({ path, why, ...(beside && { beside }) })),
  };
}

function besideOf({ path, obstacle = path }: Conflict): string {
  return `${obstacle}.${CHECKOUT}${path.slice(obstacle.length)}`;
}

function unresolved({ progress, objects, now }: Work, edits: Edit[]): Progress['conflicts'] {
  const versions = new Map(edits.map(({ path, after }) => [path, after]));
  return progress.conflicts.filter(({ path, beside }) => {
    if (beside !== undefined) return versions.get(beside) || (versions.has(path) && now.entry(beside));
    const entry = versions.get(path);
    return entry && entry.size <= MAX_TEXT_BYTES && hasMarks(objects.read(entry.content), TASK);
  });
}
