import { isDeepStrictEqual } from 'node:util';
import { LeaError } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import type { FileChange } from '../../protocol/task-status.ts';
import type { Caller } from '../../sandbox/target.ts';
import { acceptWaiting, listWaiting } from '../../supervision/accept.ts';
import { applyPreviewed, previewApply } from '../../supervision/tasks/apply.ts';
import { dropTask, lossesOf } from '../../supervision/tasks/drop.ts';
import { requireNoRun, reviewWorkspace, settleUndo, undoWorkspace } from '../../supervision/undo/undo.ts';
import { undoCommand } from '../../supervision/undo/unfinished.ts';
import { isSame } from '../../workspace/held/trees.ts';
import { joinRenames } from '../../workspace/snapshots/changes.ts';
import { beyond, reasoned, type Shown, type ShownFile } from './listing.ts';
import { pageOf } from './patch-pages.ts';
import { taskOf } from './targets.ts';
import type { Section } from './types.ts';

/* Each action in two steps, as its command has it: what it would do, and then just that. Without `chosen`, for all files. */

interface Planned {
  summary: string;
  sections: Section[];
  /** Gives what to tell the user. */
  perform?(caller: Caller): Promise<string>;
}

/** With more held files than this, their patches are only in the tree. */
const MOST_PATCHES = 20;
const UNDO_VERBS = { added: 'delete', modified: 'revert', deleted: 'restore' };

export async function planApply(caller: Caller, { target, edits }: Shown, chosen?: ShownFile[]): Promise<Planned> {
  if (!('task' in target) || !edits) throw new LeaError("Only a task's own work can be applied.", 'Open that first.');
  const { name } = target.task;
  const paths = chosen && new Set(pathsOf(chosen));
  const shown = edits.filter(({ path }) => paths?.has(path) ?? true);
  // No path counts as named: a box that was left ticked must not take back the user's uncommitted work.
  const preview = await previewApply(caller, target, { paths: [], isAsked: false, shown });
  const { outcome, changes, conflicts, held, later, leftOut } = preview;
  const stays = reasoned('Stays in the task', leftOut);
  if (outcome === 'nothing') return { summary: `${name} has nothing new to apply.`, sections: [stays] };
  if (outcome === 'conflict') {
    const next = conflicts.some(({ isUnresolved }) => isUnresolved) ? `lea --task ${name} claude` : `lea sync ${name}`;
    return {
      summary: `${name} conflicts with your checkout, so nothing can be applied. Choose only other files, or have its agent resolve that. Begin with: ${next}`,
      sections: [reasoned('Conflicts', conflicts), stays],
    };
  }
  const risks = changes.flatMap(({ path, risks }) => risks.map(({ what, why }) => `${path}: ${what}: ${why}`));
  return {
    summary: `This merges the work of ${name} into ${target.place.workspace}, as this page shows it.`,
    sections: [
      warning('Risky changes', risks),
      warning('Held until you accept them', held),
      warning('Changed in the task since, and taken as shown', later),
      stays,
      plain('Files', joinRenames(changes).map(changeLine)),
    ],
    async perform(caller) {
      const result = await applyPreviewed(caller, target, preview);
      if (result.outcome === 'conflict') {
        const names = some(result.conflicts.map(({ path }) => path));
        throw new LeaError(
          `Nothing was applied, since ${name} now conflicts with your checkout: ${names}.`,
          'Try again.',
        );
      }
      if (result.held.length > 0) caller.report.warn(`held until you accept it: ${some(result.held)}`);
      return result.isUndoable
        ? `Applied ${name}. The workspace's changes can undo it.`
        : 'Applied. No file of yours has changed.';
    },
  };
}

export async function planAccept(caller: Caller, { home, files }: Shown, chosen = files): Promise<Planned> {
  const waiting = chosen.flatMap(({ held }) => held ?? []);
  if (waiting.length === 0) return { summary: 'Nothing is held.', sections: [] };
  // A page may stay open for hours, and its patches hold only against the files that the user had then.
  const requireAsShown = async (caller: Caller) => {
    const current = await listWaiting(caller, home, []);
    const stale = waiting.filter(
      ({ path, before }) => !current.some((one) => one.path === path && isSame(one.before, before)),
    );
    if (stale.length === 0) return;
    const names = some(stale.map(({ path }) => path));
    throw new LeaError(`Nothing was accepted, since what was shown is out of date: ${names}.`, 'Compare again.');
  };
  await requireAsShown(caller);
  const lines = chosen.flatMap(({ listed }) =>
    listed.heldIn ? `${changeLine(listed)} (${listed.heldIn.join(', ')})` : [],
  );
  return {
    summary: `This takes them into ${home.place.workspace} as this page shows them. Your git, editor or agents will act on them.`,
    sections: [warning('Held files', lines), ...(waiting.length > MOST_PATCHES ? [] : chosen.flatMap(heldPatch))],
    async perform(caller) {
      await requireAsShown(caller);
      await acceptWaiting(caller, home, waiting);
      return 'Accepted.';
    },
  };
}

export async function planUndo(caller: Caller, { target, listing }: Shown, chosen?: ShownFile[]): Promise<Planned> {
  if (!listing.run) throw new LeaError("Only a workspace's run can be undone.", 'Open one first.');
  const selection = { to: listing.run.id, paths: pathsOf(chosen ?? []) };
  requireNoRun(caller, target);
  const review = await reviewWorkspace(target, { ...selection, searchesRebuilt: true });
  const { snapshot, moves, repositories } = review;
  const kept = new Set(review.kept.map(({ path }) => path));
  const changes = review.changes.filter(({ path }) => !kept.has(path));
  const rest = [reasoned('Kept', review.kept, false), ...beyond(review)];
  if (review.refsChanged)
    caller.report.warn(`git's refs stay as they are; for those too: lea undo --git --to ${snapshot.id}`);
  if (changes.length + moves.length + review.historyFiles === 0) {
    settleUndo(target, selection, review);
    return { summary: 'There is nothing to undo.', sections: rest };
  }
  if (!snapshot.ended)
    caller.report.warn(`${snapshot.program} was cut short, so lea cannot tell its edits from later ones`);
  const seen = new Set(listing.files.flatMap(({ path, renamedFrom }) => [path, renamedFrom]));
  const later = changes.filter(({ afterRun, path, kind }) => afterRun || (kind !== 'directory' && !seen.has(path)));
  return {
    summary: `This puts files in ${target.place.workspace} back as they were before ${snapshot.program}.`,
    sections: [
      warning(
        'Changed after the run, and undone too',
        later.map(({ path }) => path),
      ),
      warning('Repositories that go back whole', repositories),
      plain('Files', [
        ...changes.map(({ status, path }) => `${UNDO_VERBS[status]} ${path}`),
        ...moves.map(({ from, to }) => `move ${from} -> ${to}`),
      ]),
      ...rest,
    ],
    async perform(caller) {
      const uninterrupted = () => new AbortController().signal;
      const { saved, failures, setAside } = await undoWorkspace(caller, target, selection, review, uninterrupted);
      if (setAside.length > 0) caller.report.warn(`in the way and in no snapshot, so renamed: ${some(setAside)}`);
      const wayBack = undoCommand(saved, { workspace: target.place.workspace, paths: selection.paths });
      if (failures.length === 0) return `Undone. To take this back: ${wayBack}`;
      throw new LeaError(
        `Could not put back ${some(failures.map(({ path, reason }) => `${path} (${reason})`))}.`,
        `The rest is undone. Clear the cause and try again, or take it back: ${wayBack}`,
      );
    },
  };
}

export async function planDrop(caller: Caller, sandbox: string): Promise<Planned> {
  const target = taskOf(caller, sandbox);
  const { name, created } = target.task;
  const losses = await lossesOf(caller, target);
  return {
    summary: `This deletes the copy, home and sandbox of ${name}.${losses.length > 0 ? '' : ' No work is lost.'}`,
    sections: [warning('Lost for good', losses)],
    async perform(caller) {
      if (target.task.created !== created || !isDeepStrictEqual(await lossesOf(caller, target), losses)) {
        throw new LeaError(`${name} was not dropped, since it has changed meanwhile.`, 'Try again.');
      }
      await dropTask(caller, target, losses.length > 0);
      return `Dropped ${name}.`;
    },
  };
}

function heldPatch({ held, patch }: ShownFile): Section[] {
  if (!held) return [];
  const { notes, rows, pages } = pageOf(patch(), 0);
  const lines = rows.map(({ sign, text }) => (' +-'.includes(sign) ? sign + text : text));
  const title = pages > 1 ? `Only part 1 of ${pages}, so read the rest in the tree: ${held.path}` : held.path;
  return [{ title, isWarning: pages > 1, lines: [...notes, ...lines] }];
}

function pathsOf(files: ShownFile[]): string[] {
  return files.flatMap(({ listed: { path, renamedFrom } }) => (renamedFrom === undefined ? path : [path, renamedFrom]));
}

function changeLine({ status, path, renamedFrom }: FileChange): string {
  return renamedFrom === undefined ? `${status} ${path}` : `renamed ${renamedFrom} -> ${path}`;
}

function warning(title: string, lines: string[]): Section {
  return { title, isWarning: true, lines };
}

function plain(title: string, lines: string[]): Section {
  return { title, isWarning: false, lines };
}
