import { isatty } from 'node:tty';
import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { plainText, shellWord, some } from '../../policy/text.ts';
import type { ApplyResult } from '../../protocol/task-status.ts';
import type { Caller, SandboxOptions } from '../../sandbox/target.ts';
import { applyAsBranch, applyPreviewed, previewApply } from '../../supervision/tasks/apply.ts';
import { findTask, howToFetch, type TaskTarget } from '../../supervision/tasks/review.ts';
import { isUnder } from '../../system/names.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions } from '../grammar.ts';
import { print } from '../output.ts';
import { confirm } from '../prompt.ts';
import { noteLeftOut, printChanges, workspacePaths } from '../review.ts';

interface ApplyOptions extends SandboxOptions {
  branch?: string;
  again?: boolean;
  yes?: boolean;
}

export function register(program: Command): void {
  define(program, {
    usage: 'apply <task> [paths...]',
    summary: "merge a task's work into your files",
    details: 'If there is a conflict, it changes no file and exits with 1.',
    operands: ["the task's name, as lea tasks lists it", 'only these files or directories'],
    options: [
      new Option('--branch <name>', "make a branch of the task's commits instead, and touch no file"),
      new Option('--again', 'also take what you applied before, and no longer have').conflicts('branch'),
      new Option('-y, --yes', 'do not ask first'),
      ...placeOptions(),
    ],
    examples: ['lea apply login', 'lea apply login src/auth', 'lea apply login --branch fix/login'],
  }).action((name, paths, _options, self) => apply(name, paths, optionsOf(self)));
}

async function apply(name: string, given: string[], { branch, again, yes, ...options }: ApplyOptions): Promise<void> {
  if (branch !== undefined && given.length > 0) {
    throw new LeaError('--branch takes whole commits, so no paths.', 'Give one or the other.', 'usage');
  }
  const caller = currentCaller();
  const target = findTask(caller, name, options);
  if (branch !== undefined) return makeBranch(caller, target, branch);

  const isAsked = !yes && isatty(0);
  const paths = workspacePaths(caller, target, given);
  const preview = await previewApply(caller, target, { paths, isAsked, again });
  const { outcome, changes, later, leftOut } = preview;
  if (outcome === 'applied') printChanges(changes);
  const barred =
    outcome === 'nothing' ? leftOut.find((one) => paths.some((path) => isUnder(path, one.path))) : undefined;
  if (barred) throw new LeaError(`${barred.path} cannot be applied, since ${barred.why}.`, howToFetch(target));
  noteLeftOut(caller, target, leftOut);
  const fate = isAsked ? 'and taken too' : 'so not taken';
  if (later.length > 0) caller.report.warn(`changed since lea diff last showed the task, ${fate}: ${some(later)}`);
  if (outcome === 'conflict') throw conflictIn(name, preview);
  if (outcome === 'nothing') return print(`${name} has nothing new to apply.`);

  if (!yes) await confirm('apply', 'Nothing was applied', `To see the changes: lea diff --task ${name}`);
  const result = await applyPreviewed(caller, target, preview);
  if (result.outcome === 'conflict') throw conflictIn(name, result);
  if (result.held.length > 0) {
    const why = 'since your git, editor or agents would act on it';
    caller.report.warn(`held, ${why}: ${some(result.held)}\nTo see it and take it: lea accept`);
  }
  print(result.isUndoable ? 'Applied. To take this back: lea undo' : 'Applied. No file of yours has changed.');
}

function conflictIn(name: string, { conflicts }: ApplyResult): LeaError {
  const isSynced = conflicts.some(({ isUnresolved }) => isUnresolved);
  const lines = conflicts.slice(0, 100).map(({ path, why }) => `\n  ${plainText(`${path}: ${why}`)}`);
  return new LeaError(
    `Nothing was applied, since ${name} conflicts with your checkout:${lines.join('')}${conflicts.length > 100 ? '\n  and more' : ''}`,
    [
      isSynced
        ? `To have its agent resolve that: lea --task ${name} claude`
        : `To bring your changes into the task, for its agent to resolve: lea sync ${name}`,
      `To apply only other files: lea apply ${name} PATH...`,
      `If it has committed, to merge that yourself: lea apply ${name} --branch NAME`,
    ].join('\n'),
  );
}

async function makeBranch(caller: Caller, target: TaskTarget, branch: string): Promise<void> {
  const { repositories, uncommitted } = await applyAsBranch(caller, target, branch);
  for (const { path, commits, unaccepted } of repositories) {
    print(
      `${plainText(branch)}${path && ` in ${plainText(path)}`} has the task's commits${commits.length > 0 ? ':' : '.'}`,
    );
    for (const { id, subject } of commits) print(`  ${id} ${plainText(subject)}`);
    if (unaccepted.length === 0) continue;
    caller.report.warn(
      `it changes ${some(unaccepted)}, which you have not accepted. Read that before you check it out`,
    );
  }
  if (uncommitted.length > 0) caller.report.warn(`not committed, so not on the branch: ${some(uncommitted)}`);
  caller.report.note(`to merge it: git merge ${shellWord(branch)}`);
}
