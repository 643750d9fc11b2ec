import { LeaError } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import type { Caller } from '../../sandbox/target.ts';
import { hostGit } from '../../sandbox/tasks/checkout.ts';
import { tasksOf, withTasks } from '../../sandbox/tasks/store.ts';
import type { Item } from '../../workspace/held/trees.ts';
import type { Entry } from '../../workspace/snapshots/format.ts';
import { Objects } from '../../workspace/snapshots/objects.ts';
import { Files } from '../../workspace/tasks/files.ts';
import { type HeldEdit, joinHeld, readHeld, writeHeld } from '../../workspace/tasks/held.ts';
import { planMerge } from '../../workspace/tasks/merge.ts';
import { groundOf } from '../../workspace/tasks/merge-text.ts';
import { choosing } from '../../workspace/tasks/progress.ts';
import { sweep } from '../../workspace/tasks/sweep.ts';
import { isProgram, isSameFile } from '../../workspace/tasks/trees.ts';

/* The part of `lea accept` that concerns what tasks have applied. */

export interface AppliedHeld {
  edit: HeldEdit;
  before: Item | undefined;
  after: Item | undefined;
}

/** Each is merged with what the user has done there since, and takes its place where that cannot be done. */
export async function listApplied(caller: Caller, workspace: string, paths: string[]): Promise<AppliedHeld[]> {
  const store = tasksOf(caller.paths, workspace);
  if (readHeld(store).length === 0) return [];
  return withTasks(caller, store, () => {
    const objects = new Objects(store.objects);
    const files = new Files(workspace, objects);
    const ground = groundOf(hostGit(caller, workspace), objects, files, ['checkout', 'task']);
    const itemOf = (entry: Entry | undefined): Item | undefined =>
      entry && { kind: isProgram(entry) ? 'program' : entry.kind, content: objects.read(entry.content) };
    return joinHeld(readHeld(store))
      .filter(choosing(paths))
      .flatMap((held) => {
        const found = files.at(held.path);
        const before = typeof found === 'object' ? found : undefined;
        const { writes, conflicts } = planMerge([held], ground);
        const after = conflicts.length > 0 ? held.after : (writes[0] ?? { after: before }).after;
        return isSameFile(before, after)
          ? []
          : { edit: { ...held, before, after }, before: itemOf(before), after: itemOf(after) };
      });
  });
}

/** Writes exactly what was listed, or with `discards` forgets it. */
export async function settleApplied(
  caller: Caller,
  workspace: string,
  edits: HeldEdit[],
  discards: boolean,
): Promise<void> {
  if (edits.length === 0) return;
  const store = tasksOf(caller.paths, workspace);
  await withTasks(caller, store, () => {
    const failures = discards ? [] : new Files(workspace, new Objects(store.objects)).write(edits);
    const settled = edits.filter(({ path }) => !failures.some((failure) => failure.path === path));
    const isSettled = (held: HeldEdit) => settled.some(({ path, time }) => path === held.path && held.time <= time);
    writeHeld(
      store,
      readHeld(store).filter((held) => !isSettled(held)),
    );
    if (store.list().length === 0) sweep(store);
    const [failure] = failures;
    if (failure) {
      throw new LeaError(
        `${plainText(failure.path)} was not accepted: ${failure.reason}.`,
        'Look at it, then run lea accept again.',
      );
    }
  });
}
