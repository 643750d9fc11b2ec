import { sandboxFiles, sandboxId } from '../../sandbox/identity.ts';
import type { Caller, SandboxTarget } from '../../sandbox/target.ts';
import type { Snapshot } from '../../workspace/snapshots/format.ts';
import { ifIntact, Objects } from '../../workspace/snapshots/objects.ts';
import { SnapshotStore } from '../../workspace/snapshots/store.ts';
import { type Failure, Files } from '../../workspace/tasks/files.ts';
import { readHeld, writeHeld } from '../../workspace/tasks/held.ts';
import { type Apply, overlay, readProgress, type Work, writeProgress } from '../../workspace/tasks/progress.ts';
import type { Task, TaskStore } from '../../workspace/tasks/store.ts';
import type { HostEvent } from '../audit/record.ts';

/*
 * An apply is written down before it changes a file, so that one which is killed can be finished, and kept afterwards,
 * so that an undo can give its work back to the task. The caller holds the lock of the workspace's tasks.
 */

/** Snapshots do not reach further back. */
const KEPT = 30;

export function taskEvent({ files }: SandboxTarget, action: string): HostEvent {
  return { sandbox: files.id, type: 'task', actor: 'user', action, result: 'changed', rule: 'requested' };
}

export function warnIfUnfinished({ report }: Caller, { task, progress }: Work): void {
  if (!progress.applies.at(-1)?.unfinished) return;
  const cause = `An apply of ${task.name} was cut short, so you may have only some of its files.`;
  report.warn(`${cause}\nTo finish it: lea apply ${task.name}\nTo take it back: lea undo`);
}

/** Gives what could not be written, and stays the task's to apply. Undefined if there was nothing to finish. */
export async function finishApply({ paths }: Caller, { task }: { task: Task }): Promise<Failure[] | undefined> {
  const { store } = task;
  const progress = readProgress(task);
  const { unfinished, ...apply } = progress.applies.at(-1) ?? {};
  if (!unfinished || !('edits' in apply)) return undefined;
  const { time } = apply;
  const failures = new Files(store.workspace, new Objects(store.objects)).write(unfinished.writes);
  const others = readHeld(store).filter((held) => held.task !== task.name || held.time !== time);
  writeHeld(store, [...others, ...unfinished.held.map((edit) => ({ ...edit, task: task.name, time }))]);

  const snapshots = new SnapshotStore(sandboxFiles(paths, sandboxId(store.workspace)).snapshots, store.workspace);
  await snapshots.locked(() => {
    const snapshot = snapshots.list().find(({ id }) => id === apply.snapshot);
    if (snapshot) snapshots.close({ ...snapshot, outcome: { changed: unfinished.writes.length, refsChanged: false } });
  });
  const failed = new Set(failures.map(({ path }) => path));
  const edits = apply.edits.filter(({ path }) => !failed.has(path));
  const applies = [...progress.applies.slice(0, -1), { ...apply, edits }].slice(-KEPT);
  writeProgress(task, { ...progress, applied: overlay(progress.applied, edits), applies });
  return failures;
}

/**
 * For an undo that is about to put `restored` back as the snapshot has them. What tasks applied there counts as not
 * applied again. Of the apply that the snapshot was taken for, so does all that is `chosen`, held files included.
 */
export function rewindApplies(
  store: TaskStore,
  snapshot: Pick<Snapshot, 'id' | 'taken'>,
  restored: Set<string>,
  isChosen: (one: { path: string }) => boolean,
): void {
  for (const task of store.list()) {
    // A damaged task must not keep the user from an undo.
    const progress = ifIntact(() => readProgress(task));
    if (!progress) continue;
    const isUndone = ({ time, snapshot: id }: Apply, edit: { path: string }) =>
      id === snapshot.id ? isChosen(edit) : time >= snapshot.taken && restored.has(edit.path);
    const undone = progress.applies.flatMap((apply) => apply.edits.filter((edit) => isUndone(apply, edit)));
    if (undone.length === 0) continue;
    const own = progress.applies.find((apply) => apply.snapshot === snapshot.id);
    writeHeld(
      store,
      readHeld(store).filter((held) => held.task !== task.name || held.time !== own?.time || !isChosen(held)),
    );
    const applies = progress.applies.map((apply): Apply => {
      const rest = <T extends { path: string }>(edits: T[]) => edits.filter((edit) => !isUndone(apply, edit));
      const { edits, unfinished } = apply;
      return {
        ...apply,
        edits: rest(edits),
        unfinished: unfinished && { writes: rest(unfinished.writes), held: rest(unfinished.held) },
      };
    });
    // The earliest version at each path is the one to go back to.
    const versions = undone.reverse().map(({ path, before }) => ({ path, after: before }));
    writeProgress(task, {
      ...progress,
      applied: overlay(progress.applied, versions),
      applies: applies.filter(({ edits }) => edits.length > 0),
    });
  }
}
