import type { Caller } from '../../sandbox/target.ts';
import { hostGitProgram } from '../../sandbox/tasks/checkout.ts';
import { type GitProgram, gitIn } from '../../workspace/git/host-git.ts';
import {
  type Branch,
  overlay,
  type Progress,
  readProgress,
  type Work,
  writeProgress,
} from '../../workspace/tasks/progress.ts';
import type { Task } from '../../workspace/tasks/store.ts';
import { type Edit, isSameFile } from '../../workspace/tasks/trees.ts';
import { mergeIntoCheckout } from './merge.ts';

/* What has become of a task's work since it was applied. The user's git can merge it, or throw it away. */

function programOf(caller: Caller, { store }: Task): GitProgram {
  return hostGitProgram(caller, store.workspace);
}

/** Once the user has merged a branch, its work counts as applied. */
export async function noteMerges(caller: Caller, task: Task): Promise<void> {
  const progress = readProgress(task);
  const merged = await thatHold(progress.branches, ({ directory, tip }) =>
    gitIn(programOf(caller, task), directory)(['merge-base', '--is-ancestor', tip, 'HEAD']).then(() => true),
  );
  if (merged.length === 0) return;
  const branches = progress.branches.map((branch) => (merged.includes(branch) ? { ...branch, edits: [] } : branch));
  const edits = merged.flatMap((branch) => branch.edits);
  // What was applied as files after the branch was made is newer than the branch.
  const isLater = ({ path }: Edit) =>
    progress.applies.some(
      ({ time, edits }) => merged.some((one) => one.time < time) && edits.some((edit) => edit.path === path),
    );
  writeProgress(task, {
    ...progress,
    branches,
    applied: overlay(
      progress.applied,
      edits.filter((edit) => !isLater(edit)),
    ),
  });
}

/** The edits that neither the checkout nor any ref of the user's has. */
export async function unsaved(caller: Caller, work: Work): Promise<Edit[]> {
  const { task, progress } = work;
  const program = programOf(caller, task);
  const standing = await thatHold(progress.branches, async ({ directory, tip }) => {
    const listing = await gitIn(program, directory)(['for-each-ref', '--count=1', '--contains', tip]);
    return listing.length > 0;
  });
  const kept = new Map(standing.flatMap(({ edits }) => edits).map((edit) => [edit.path, edit]));
  const rest = work.edits.filter(({ path, after }) => !kept.has(path) || !isSameFile(kept.get(path)?.after, after));
  const { writes, conflicts } = mergeIntoCheckout(work, program.git, rest);
  const lacking = new Set([...writes, ...conflicts].map(({ path }) => path));
  return rest.filter(({ path }) => lacking.has(path));
}

/** The applied edits of which the checkout has nothing left, as after `git checkout .`. Each is from before its first apply. */
export function discarded(caller: Caller, work: Work): Edit[] {
  const joined = new Map<string, Edit>();
  for (const edit of work.progress.applies.flatMap(({ edits, unfinished }) => (unfinished ? [] : edits))) {
    joined.set(edit.path, { ...edit, before: (joined.get(edit.path) ?? edit).before });
  }
  const edits = [...joined.values()].filter(({ before, after }) => !isSameFile(before, after));
  const reversed = edits.map(({ path, before, after }) => ({ path, before: after, after: before }));
  const { writes, conflicts } = mergeIntoCheckout(work, programOf(caller, work.task).git, reversed);
  const left = new Set([...writes, ...conflicts].map(({ path }) => path));
  return edits.filter(({ path, after }) => !left.has(path) && isSameFile(work.base.entry(path), after));
}

/** Makes applied edits the task's to apply again. */
export function withoutApplied(progress: Progress, edits: Edit[]): Progress {
  const paths = new Set(edits.map(({ path }) => path));
  return {
    ...progress,
    applied: overlay(
      progress.applied,
      edits.map(({ path, before }) => ({ path, after: before })),
    ),
    applies: progress.applies.map((apply) => ({ ...apply, edits: apply.edits.filter(({ path }) => !paths.has(path)) })),
  };
}

/** The branches that have edits, and of whose every tip `test` holds. A failure of git's is a no. */
async function thatHold(
  branches: Branch[],
  test: (tip: Branch['tips'][number]) => Promise<boolean>,
): Promise<Branch[]> {
  const holding: Branch[] = [];
  for (const branch of branches.filter(({ edits }) => edits.length > 0)) {
    if ((await Promise.all(branch.tips.map((tip) => test(tip).catch(() => false)))).every(Boolean))
      holding.push(branch);
  }
  return holding;
}
