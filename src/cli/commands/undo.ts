import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { plainText, some } from '../../policy/text.ts';
import { type Caller, findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { listWaiting } from '../../supervision/accept.ts';
import {
  isWhole,
  outsideGitLeft,
  requireNoRun,
  reviewWorkspace,
  settleUndo,
  undoWorkspace,
} from '../../supervision/undo/undo.ts';
import { undoCommand } from '../../supervision/undo/unfinished.ts';
import { targetOf } from '../../workspace/git/ref-files.ts';
import { labelOf } from '../../workspace/git/ref-plan.ts';
import type { RefChange } from '../../workspace/snapshots/git-files.ts';
import { SHARED_REF } from '../../workspace/snapshots/outside-head.ts';
import type { Review } from '../../workspace/snapshots/review.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions } from '../grammar.ts';
import { print } from '../output.ts';
import { confirm } from '../prompt.ts';
import { changeLine, noteRest, snapshotName, toOption, workspacePaths } from '../review.ts';

interface UndoOptions extends SandboxOptions {
  to?: string;
  git?: boolean;
  yes?: boolean;
}

const VERBS = { added: 'delete', modified: 'revert', deleted: 'restore' };
const PREVIEWED = 100;

export function register(program: Command): void {
  define(program, {
    usage: 'undo [paths...]',
    summary: 'put files back as a snapshot has them',
    operands: ['only these files or directories'],
    options: [
      toOption(),
      new Option('--git', "also put back git's refs, history and index"),
      new Option('-y, --yes', 'do not ask first'),
      ...placeOptions(),
    ],
    examples: ['lea undo', 'lea undo src/app.ts', 'lea undo --git --to 3f9a'],
  }).action((paths, _options, self) => undo(paths, optionsOf(self)));
}

async function undo(given: string[], options: UndoOptions): Promise<void> {
  const caller = currentCaller();
  const target = findTarget(caller, options);
  const selection = { to: options.to, git: options.git, paths: workspacePaths(caller, target, given) };
  requireNoRun(caller, target);
  const review = await reviewWorkspace(target, { ...selection, searchesRebuilt: true });
  const kept = new Set(review.kept.map(({ path }) => path));
  const changes = review.changes.filter(({ path }) => !kept.has(path));
  const isEmpty = changes.length + review.moves.length + review.historyFiles === 0 && !review.head;
  const gitLeft = outsideGitLeft(target, selection, review);
  const nothing = gitLeft ? 'No file' : 'Nothing';
  if (isEmpty) print(`${nothing} to undo since ${snapshotName(review)}. For others, see: lea snapshots`);
  else preview(caller, { ...review, changes });
  for (const { path, why } of review.kept.slice(0, PREVIEWED)) print(`keep      ${plainText(path)}: ${why}`);
  noteRest(caller, review);
  if (options.git && !isWhole(selection.paths))
    caller.report.warn("git's refs and index stay, since you named paths; to put them back too: lea undo --git .git");
  if (review.refsChanged && !options.git) caller.report.note("git's refs have changed; --git puts them back");
  const held = (await listWaiting(caller, target, selection.paths)).flatMap(({ path, applied }) =>
    applied ? [] : path,
  );
  if (held.length > 0)
    caller.report.note(`the sandbox keeps its own ${some(held)}; to drop that: lea accept --discard`);
  if (gitLeft && options.git) caller.report.warn("this workspace's commits and refs will stay, even with --git");
  else if (gitLeft) caller.report.note(`${gitLeft.cause} ${gitLeft.fix}`);
  const unmet = options.git ? gitLeft : undefined;
  if (isEmpty) {
    settleUndo(target, selection, review);
    if (unmet) throw new LeaError(unmet.cause, unmet.fix);
    return;
  }

  if (!options.yes) await confirm('undo', 'Nothing was undone', 'To take back only some files: lea undo PATH...');
  const { saved, failures, setAside } = await undoWorkspace(caller, target, selection, review, listen);
  if (setAside.length > 0) caller.report.warn(`in the way and in no snapshot, so renamed: ${some(setAside)}`);
  const namesWorkspace = options.workspace !== undefined;
  const wayBack = undoCommand(saved, { ...selection, workspace: target.place.workspace }, { namesWorkspace });
  if (unmet && failures.length === 0)
    throw new LeaError(unmet.cause, `${unmet.fix}\nThe files are undone. To take that back: ${wayBack}`);
  if (failures.length === 0) return print(`Undone. To take this back: ${wayBack}`);
  throw new LeaError(
    `Could not put back ${some(failures.map(({ path, reason }) => `${path} (${reason})`))}.`,
    `The rest is undone. Clear the cause and run it again, or take it back: ${wayBack}`,
  );
}

function preview({ report }: Caller, review: Review): void {
  const { changes, historyFiles, snapshot, moves, repositories, refs, head } = review;
  print(`Back to ${snapshotName(review)}:`);
  for (const change of changes.slice(0, PREVIEWED)) print(changeLine(VERBS[change.status], change));
  if (changes.length > PREVIEWED)
    print(`and ${changes.length - PREVIEWED} more; see: lea diff --name-status --to ${snapshot.id}`);
  for (const { from, to } of moves.slice(0, PREVIEWED)) print(`move      ${plainText(`${from} -> ${to}`)}`);
  if (repositories.length > 0) print(`revert    all of ${some(repositories)}, since half a repository would not work`);
  else if (historyFiles > 0) print(`revert    git's refs, history and index (${historyFiles} of its files)`);
  const named = refs.filter(({ name }) => name === 'HEAD' || SHARED_REF.test(name));
  for (const change of named.slice(0, PREVIEWED)) print(plainText(refLine(change)));
  if (named.length > PREVIEWED) print(`and ${named.length - PREVIEWED} more refs`);
  for (const line of head ? headLines(head) : []) print(line);

  const later = changes.filter(({ afterRun }) => afterRun).map(({ path }) => path);
  if (later.length > 0) report.warn(`edited after ${snapshot.program} ended, and undone too: ${some(later)}`);
  if (!snapshot.ended) report.warn(`${snapshot.program} was cut short, so lea cannot tell its edits from later ones`);
}

function refLine({ directory, name, from, to }: RefChange): string {
  const ref = `${labelOf(name)}${directory === '.git' ? '' : ` in ${directory}`}`;
  const place = (value: string) => {
    const target = targetOf(value);
    return target ? labelOf(target) : value.slice(0, 12);
  };
  if (from && to) return `revert    ${ref} to ${place(to)} from ${place(from)}`;
  return `${to ? 'restore' : 'delete '}   ${ref}, at ${place(to ?? from ?? '')}`;
}

function headLines({ from, to }: NonNullable<Review['head']>): string[] {
  const branch = ({ branch } = to) => (branch ? plainText(labelOf(branch)) : 'a detached HEAD');
  const commit = ({ commit } = to) => commit?.slice(0, 12) ?? 'no commit';
  const kept = 'which is kept under refs/lea/replaced with every commit since, yours too';
  const isSwitched = from?.branch !== to.branch;
  return [
    ...(isSwitched ? [`switch    from ${branch(from)} to ${branch(to)}, at ${commit(to)}`] : []),
    ...(!isSwitched && from?.commit !== to.commit
      ? [`revert    ${branch(to)} to ${commit(to)} from ${commit(from)}, ${kept}`]
      : []),
    "revert    git's index, and any merge or rebase that has stopped",
  ];
}

/** From here on a signal stops the undo between two files, so that it can say how to go on. */
function listen(): AbortSignal {
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => interruption.abort());
  return interruption.signal;
}
