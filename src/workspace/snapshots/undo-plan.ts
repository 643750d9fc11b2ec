import { isUnder, lineage, nameOf, parentOf } from '../../system/names.ts';
import type { Comparison } from './attribution.ts';
import { contentOf, type Difference } from './compare.ts';
import { databaseOf, isLog } from './databases.ts';
import type { Gap, Head } from './format.ts';
import { indivisibleRepositories, isHistory, isInGit, newWorktrees, type RefChange, refChanges } from './git-files.ts';
import { headsDiffer } from './outside-head.ts';
import { type Move, renamedOfOthers } from './renamed-directories.ts';
import { wasBornBefore } from './status.ts';
import type { StoredTree } from './stored-tree.ts';

/** How the name of a file starts until an undo has written all of it. */
export const DRAFT = '.lea-undo-';

export interface Choice {
  /** Relative to the workspace. Without any, all of it. */
  paths?: string[];
  /** Git's refs, objects and index too. */
  git?: boolean | undefined;
  /** The files that a run would not see if it started now. */
  hidden?: string[];
}

export interface Step extends Difference {
  /** The files of a group make sense only together: a database with its logs, or a directory of ignored data. */
  group: string;
  /** What is there now is in no snapshot, so it gets another name and is not overwritten. */
  setsAside: boolean;
}

export interface UndoPlan {
  /** All that was chosen, whether it is undone or kept. */
  chosen: Difference[];
  /** Parents come before what is in them. */
  steps: Step[];
  /** What no snapshot holds, or is another user's, can only be moved back. */
  moves: Move[];
  kept: { path: string; why: string }[];
  /** The git directories that go back whole although history was not asked for. */
  repositories: string[];
  /** What the steps do to git's refs. */
  refs: RefChange[];
  /** What is to be checked out again, in a git directory outside the workspace. */
  head: Head | undefined;
}

const WHY_KEPT = {
  older: 'it is older than the run, and no snapshot has it',
  database: 'the snapshot lacks a part of its database',
  secret: 'it is a new hidden file, which may be yours; to delete it, name it',
  holder: 'it holds what undo leaves alone',
};

/** Decides what an undo does. */
export function planUndo(comparison: Comparison, { paths = [], git, hidden = [] }: Choice): UndoPlan {
  const { then, now, differences, unwritable, displaced, head } = comparison;
  const databases = new Set(paths.map(databaseOf));
  const isChosen = (path: string) =>
    paths.length === 0 ||
    paths.some((chosen) => isUnder(path, chosen)) ||
    databases.has(databaseOf(path)) ||
    nameOf(path).startsWith(DRAFT);
  const repositories = git ? [] : indivisibleRepositories(then, now, differences).filter(isChosen);
  const worktrees = newWorktrees(git ? unwritable : [...unwritable, ...differences]);
  const isWithheld = (path: string) =>
    ((!git && isHistory(path)) || worktrees.some((entry) => isUnder(path, entry))) &&
    !repositories.some((directory) => isUnder(path, directory) || isUnder(directory, path)) &&
    !nameOf(path).startsWith(DRAFT);
  const named = unwritable.filter(({ path, before }) => before && before.kind !== 'directory' && paths.includes(path));
  const wanted = [...named, ...differences.filter(({ path }) => isChosen(path) && !isWithheld(path))];
  const isWanted = ({ from, to }: Move) => isChosen(from) || isChosen(to);
  const renamed = renamedOfOthers(comparison).filter(isWanted);
  const isCarried = (path: string) => renamed.some(({ from, to }) => isUnder(path, from) || isUnder(path, to));
  const strays = displaced.flatMap(({ path, movedTo }) =>
    movedTo === undefined || isCarried(movedTo) ? [] : { from: movedTo, to: path },
  );
  const moves = [...renamed, ...strays.filter(isWanted)];
  const chosen = withParents(wanted, moves, differences);

  const isOnlyCopy = onlyCopyTest(then);
  // The limit takes a database and its logs together, but one of them alone can be unreadable.
  const isPart = ({ path, why }: Gap) =>
    isLog(path) ? ['unreadable', 'ignored'].includes(why) : !['special', 'rebuilt'].includes(why);
  const uncovered = new Set(then.tree.gaps.filter(isPart).map(({ path }) => databaseOf(path)));
  const restored = new Set(chosen.map(({ before }) => contentOf(before)));
  const isNewSecret = ({ path, before, after }: Difference) =>
    !before && hidden.includes(path) && !paths.includes(path) && !restored.has(contentOf(after));
  const kept = new Map<string, string>();
  for (const difference of chosen) {
    const { path, before, after } = difference;
    if (isCarried(path) || moves.some(({ to }) => to === path)) continue;
    const isFile = [before, after].every((item) => item?.kind !== 'directory');
    if (isFile && uncovered.has(databaseOf(path))) kept.set(path, WHY_KEPT.database);
    else if (!before && after?.kind !== 'directory' && isOnlyCopy(difference)) kept.set(path, WHY_KEPT.older);
    else if (isNewSecret(difference)) kept.set(path, WHY_KEPT.secret);
  }
  for (const { path, before, after } of chosen) {
    if (!before && after?.kind === 'file' && isLog(path) && kept.has(databaseOf(path)))
      kept.set(path, WHY_KEPT.database);
  }
  const leaving = new Set(moves.map(({ from }) => from));
  const staying = [...kept.keys(), ...now.gaps.keys(), ...unwritable.map(({ path }) => path)];
  const holders = new Set(
    staying.filter((path) => !leaving.has(path) && !isCarried(path)).flatMap((path) => lineage(parentOf(path))),
  );
  for (const { path, before } of chosen) if (!before && holders.has(path)) kept.set(path, WHY_KEPT.holder);

  const steps = chosen
    .filter(({ path }) => !kept.has(path) && !isCarried(path))
    .map((difference): Step => {
      const { path, before } = difference;
      const after = leaving.has(path) ? undefined : difference.after;
      const isUnsaved = after?.kind === 'gap' ? after.why !== 'special' : after !== undefined && isOnlyCopy(difference);
      const isBlocked = before?.kind !== 'directory' && holders.has(path);
      return { path, before, after, group: groupOf(then, path), setsAside: isUnsaved || isBlocked };
    });
  const isHeadDue = git && head && isChosen('.git') && headsDiffer(head, now.tree.head);
  return {
    chosen,
    steps,
    moves,
    kept: [...kept].map(([path, why]) => ({ path, why })),
    repositories,
    refs: refChanges(then, now, steps),
    head: isHeadDue ? head : undefined,
  };
}

export function groupOf({ folders }: StoredTree, path: string): string {
  const ignored = lineage(path).filter((directory) => folders.get(directory)?.weight !== undefined);
  return ignored.at(-1) ?? databaseOf(path);
}

/** Whatever is put back needs its place, and the directories above it. */
function withParents(wanted: Difference[], moves: UndoPlan['moves'], all: Difference[]): Difference[] {
  const targets = [...wanted.filter(({ before }) => before).map(({ path }) => path), ...moves.map(({ to }) => to)];
  const needed = new Set([...new Set(targets.map(parentOf))].flatMap(lineage));
  const isTaken = (path: string) => moves.some(({ to }) => to === path);
  const parents = all.filter(({ path, after }) => (needed.has(path) && after?.kind !== 'directory') || isTaken(path));
  return [...new Set([...parents, ...wanted])].sort((one, other) => (one.path < other.path ? -1 : 1));
}

/** A file that is older than the snapshot, and is not in it, was moved here from where snapshots do not look. */
function onlyCopyTest(then: StoredTree): (difference: Difference) => boolean {
  let held: Set<string | undefined> | undefined;
  const everythingHeld = () =>
    new Set(
      [...then.folders.keys()].flatMap((path) =>
        [...then.entriesIn(path).values()].flatMap(({ inode, content }) => [inode, content]),
      ),
    );
  return ({ path, before, after }) => {
    if (!after || !('content' in after) || isInGit(path) || !wasBornBefore(after.inode, then.tree.began ?? 0)) {
      return false;
    }
    // Without the inode, a file in its own place is taken to be the one that was there.
    if (before && (before.inode ?? after.inode) === after.inode) return false;
    held ??= everythingHeld();
    return !held.has(after.inode) && !held.has(after.content);
  };
}
