import * as z from 'zod';
import { Patterns } from '../../policy/patterns.ts';
import { digest } from '../../system/digest.ts';
import { damageTo, readStored, writeStored } from '../../system/files.ts';
import { childOf, isUnder, lineage } from '../../system/names.ts';
import { decodePath } from '../git/encoding.ts';
import { GitFiles } from '../git/files.ts';
import { readEntries } from '../git/index-reader.ts';
import type { Layout } from '../git/repository.ts';
import { entrySchema, type Gap } from '../snapshots/format.ts';
import { ifIntact, Objects } from '../snapshots/objects.ts';
import type { Origin, Task } from './store.ts';
import { type Edit, editsBetween, isSameFile, type Memory, State, scanWork } from './trees.ts';

export const editSchema = z.object({ path: z.string(), before: entrySchema.optional(), after: entrySchema.optional() });
const edits = z.array(editSchema);

const applySchema = z.object({
  time: z.string(),
  /** Of the checkout before it, if it wrote anything. */
  snapshot: z.string().optional(),
  /** The part of the task's work that it took. */
  edits,
  /** What it is to do in the checkout, and what is to wait for `lea accept`, until it has finished. */
  unfinished: z.object({ writes: edits, held: edits }).optional(),
});

const branchSchema = z.object({
  name: z.string(),
  time: z.string(),
  /** For each repository that got it, the git directory of the user's checkout there, and the commit. */
  tips: z.array(z.object({ directory: z.string(), tip: z.string() })),
  /** The part of the task's work that it has, until the user has merged it. */
  edits,
});

const progressSchema = z.object({
  version: z.literal(1),
  /** The tree that the task started from, or was last synced with. */
  tree: z.string(),
  /** The versions that have been applied since. With the tree, they are the base of every merge. */
  applied: edits,
  /** The task's work as `lea diff` last showed it. */
  reviewed: edits.optional(),
  /** The latest last, so that an undo can give their work back to the task. */
  applies: z.array(applySchema),
  /** What a sync left for the task to resolve. `beside` has the checkout's version, where no marks could be set. */
  conflicts: z.array(z.object({ path: z.string(), beside: z.string().optional() })),
  branches: z.array(branchSchema),
});

export type Progress = z.infer<typeof progressSchema>;
export type Branch = z.infer<typeof branchSchema>;
export type Apply = z.infer<typeof applySchema>;

/** A task as it is at one moment. */
export interface Work {
  task: Task;
  origin: Origin;
  objects: Objects;
  progress: Progress;
  base: State;
  now: State;
  /** What it has changed, and has not been applied. */
  edits: Edit[];
  /** What it has that could be meant as work, and cannot come back. */
  leftOut: Pick<Gap, 'path' | 'why'>[];
}

export function readProgress(task: Task): Progress {
  const progress = readStored(task.progress, progressSchema, task.fix);
  if (!progress) throw damageTo(task.progress, task.fix);
  return progress;
}

export function writeProgress(task: Task, progress: Progress): void {
  writeStored(task.progress, progress, { durable: true });
}

/** What a task's work is measured against, and the rules for what counts as work. */
export function readBase(task: Task, origin: Origin) {
  const objects = new Objects(task.store.objects);
  const progress = readProgress(task);
  const tree = ifIntact(() => objects.tree(progress.tree));
  if (!tree) throw damageTo(`${objects.directory}/${progress.tree}`, task.fix);
  const base = new State(objects, tree, progress.applied);
  const hide = new Patterns(origin.hide);
  const gitDirectories = gitDirectoriesOf(task, origin.layout);
  const rules = {
    excludes: origin.excludes,
    repositories: repositoriesIn(origin.layout),
    gitDirectoryOf: (root: string) => gitDirectories.get(root),
    isHidden: (path: string) => hide.coversFile(path),
    startedWith: (path: string) => base.has(path),
  };
  return { objects, progress, base, rules };
}

/** The caller holds the lock of the workspace's tasks. The task may be at work. */
export async function readWork(task: Task, origin: Origin): Promise<Work> {
  const { objects, progress, base, rules } = readBase(task, origin);
  const now = new State(objects, await scanWork(task.copy, objects, rules, memoryOf(task, progress.tree)));
  const leftOut = now.tree.gaps.flatMap(({ path, why }) =>
    why === 'ignored' || why === 'rebuilt' ? [] : { path, why },
  );
  return {
    task,
    origin,
    objects,
    progress,
    base,
    now,
    edits: withoutUnchecked(task, origin.layout, editsBetween(objects, base, now)),
    leftOut,
  };
}

/** A file that a sparse checkout has left out is not deleted. */
function withoutUnchecked(task: Task, layout: Layout, edits: Edit[]): Edit[] {
  if (edits.every(({ after }) => after)) return edits;
  const skipped = [...gitDirectoriesOf(task, layout)].flatMap(([root, directory]) => {
    const files = new GitFiles(directory);
    if (files.kind('info/sparse-checkout') !== 'file') return [];
    const read = (idBytes: number) => unlessUnreadable(() => readEntries(files, idBytes));
    const entries = (read(20) ?? read(32))?.table.entries.filter(({ isSkipped }) => isSkipped) ?? [];
    return entries.map(({ path }) => childOf(root.slice(task.copy.length + 1), decodePath(path).replace(/\/$/, '')));
  });
  const paths = new Set(skipped);
  return edits.filter(({ path, after }) => after || !lineage(path).some((step) => paths.has(step)));
}

function unlessUnreadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function memoryOf(task: Task, tree: string): Memory {
  return { path: task.seen, key: digest(tree) };
}

/** From the workspace's root. */
export function repositoriesIn({ workspace, repositories }: Layout): string[] {
  return repositories.flatMap(({ common }) =>
    common.startsWith(`${workspace}/`) ? common.slice(workspace.length + 1) : [],
  );
}

/** By each checkout's root in the copy. The copy's own `.git` files name the user's directories, or any that a run likes. */
function gitDirectoriesOf(task: Task, layout: Layout): Map<string, string> {
  return new Map(
    layout.repositories.flatMap(({ common, checkouts }) =>
      checkouts.map(({ root, entry }) => [
        task.copy + root.slice(layout.workspace.length),
        childOf(task.gitDirectory(layout, common), entry),
      ]),
    ),
  );
}

/** Whether a path is in or below one of `paths`. With none, every path is. */
export function choosing(paths: string[]): (one: { path: string }) => boolean {
  return ({ path }) => paths.length === 0 || paths.some((chosen) => isUnder(path, chosen));
}

/** `earlier`, with `later` in the place of those at the same paths. */
export function overlay(earlier: Edit[], later: Edit[]): Edit[] {
  return [...new Map([...earlier, ...later].map((edit) => [edit.path, edit])).values()];
}

/** What `lea apply` is to take: the work as it was last shown, and else as it is. `later` has changed since. */
export function workToApply({ progress, base, edits }: Work, paths: string[]): { edits: Edit[]; later: string[] } {
  const current = edits.filter(choosing(paths));
  const shown = (progress.reviewed ?? [])
    .filter(choosing(paths))
    .map(({ path, after }) => ({ path, before: base.entry(path), after }))
    .filter(({ before, after }) => !isSameFile(before, after));
  if (shown.length === 0) return { edits: current, later: [] };
  const [then, now] = [shown, current].map((list) => new Map(list.map((edit) => [edit.path, edit])));
  const isSame = (one?: Edit, other?: Edit) => one && other && isSameFile(one.after, other.after);
  const later = overlay(shown, current).filter(({ path }) => !isSame(then?.get(path), now?.get(path)));
  return { edits: shown, later: later.map(({ path }) => path).sort() };
}

/** Notes that some of the work has been shown. The rest stays as it was last shown, or else counts as it is now. */
export function noteShown({ task, progress, edits }: Work, isShown: (one: { path: string }) => boolean): void {
  const rest = (progress.reviewed?.length ? progress.reviewed : edits).filter((edit) => !isShown(edit));
  const reviewed = [...rest, ...edits.filter(isShown)].sort((one, other) => (one.path < other.path ? -1 : 1));
  if (JSON.stringify(reviewed) !== JSON.stringify(progress.reviewed ?? []))
    writeProgress(task, { ...progress, reviewed });
}
