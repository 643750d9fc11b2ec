import { existsSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { tasksOf } from '../../sandbox/tasks/store.ts';
import { listWaiting, summaryOf } from '../../supervision/accept.ts';
import { diffTask, findTask } from '../../supervision/tasks/review.ts';
import { reviewWorkspace } from '../../supervision/undo/undo.ts';
import { currentCaller } from '../caller.ts';
import { define, EXIT, jsonOption, optionsOf, placeOptions, taskOption } from '../grammar.ts';
import { printJson } from '../output.ts';
import {
  noteLeftOut,
  noteRest,
  printChanges,
  printWaiting,
  snapshotName,
  toOption,
  workspacePaths,
} from '../review.ts';

interface DiffOptions extends SandboxOptions {
  to?: string;
  nameStatus?: boolean;
  risky?: boolean;
  exitCode?: boolean;
  json?: boolean;
}

export function register(program: Command): void {
  define(program, {
    usage: 'diff [paths...]',
    summary: 'show what changed since a snapshot, risky files first',
    operands: ['only these files or directories'],
    options: [
      toOption(),
      taskOption("show this task's work instead").conflicts('to'),
      new Option('--name-status', 'list the files without their patches'),
      new Option('--risky', 'show only changes that the host may act on'),
      new Option('--exit-code', 'exit with 1 if there is a change to show'),
      jsonOption(),
      ...placeOptions(),
    ],
    examples: ['lea diff', 'lea diff --name-status src', 'lea diff --risky --exit-code', 'lea diff --task login'],
  }).action((paths, _options, self) => diff(paths, optionsOf(self)));
}

async function diff(given: string[], options: DiffOptions): Promise<void> {
  if (options.task !== undefined) return diffOfTask(options.task, given, options);
  const caller = currentCaller();
  const target = findTarget(caller, options);
  const [name = ''] = given;
  if (
    tasksOf(caller.paths, target.place.workspace)
      .list()
      .some((task) => task.name === name) &&
    !existsSync(name)
  ) {
    throw new LeaError(`${name} is a task, and no path.`, `Run: lea diff --task ${name}`, 'usage');
  }
  const paths = workspacePaths(caller, target, given);
  const review = await reviewWorkspace(target, { to: options.to, paths, patch: !options.nameStatus });
  const { snapshot, refsChanged, uncovered, unwritable, earlier } = review;
  const changes = review.changes.filter(({ risks }) => !options.risky || risks.length > 0);
  const waiting = await listWaiting(caller, target, paths);
  const held = waiting.map((one) => ({ ...summaryOf(one), ...(options.nameStatus && { patch: undefined }) }));
  if (options.exitCode && changes.length + held.length > 0) process.exitCode = EXIT.failure;
  if (options.json) return printJson({ snapshot, changes, held, refsChanged, uncovered, unwritable, earlier });

  const what = options.risky ? 'risky changes' : 'changes';
  caller.report.note(`${changes.length + held.length > 0 ? what : `no ${what}`} since ${snapshotName(review)}`);
  printWaiting(held);
  printChanges(changes);
  if (held.length > 0) caller.report.note('what is held has not reached your checkout; to take it: lea accept');
  if (refsChanged) caller.report.note("git's refs have changed");
  noteRest(caller, review);
}

async function diffOfTask(name: string, given: string[], options: DiffOptions): Promise<void> {
  const caller = currentCaller();
  const target = findTask(caller, name, options);
  const { nameStatus, risky = false } = options;
  const found = await diffTask(caller, target, {
    paths: workspacePaths(caller, target, given),
    patch: !nameStatus,
    risky,
  });
  const { changes, leftOut } = found;
  if (options.exitCode && changes.length > 0) process.exitCode = EXIT.failure;
  if (options.json) return printJson(found);

  const what = risky ? 'risky changes' : 'changes';
  caller.report.note(
    changes.length > 0 ? `${what} in ${name}; to take them: lea apply ${name}` : `no ${what} in ${name} to apply`,
  );
  printChanges(changes);
  noteLeftOut(caller, target, leftOut);
}
