import { type Command, Option } from 'commander';
import { define, jsonOption, optionsOf, placeOptions } from './grammar.ts';

export function addSnapshots(program: Command): void {
  const toOption = () =>
    new Option('--to <id>', 'the snapshot to go by (default: that of the last run that changed something)');
  define(program, {
    usage: 'snapshots',
    summary: "list this workspace's snapshots",
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea snapshots', 'lea snapshots --json'],
  }).action(async (_options, self) => (await import('./commands/snapshots.ts')).snapshots(optionsOf(self)));
  define(program, {
    usage: 'diff [paths...]',
    summary: 'show what changed since a snapshot, risky files first',
    options: [
      toOption(),
      new Option('--name-status', 'list the files without their patches'),
      new Option('--risky', 'show only changes that the host may act on'),
      new Option('--exit-code', 'exit with 1 if there is a change to show'),
      jsonOption(),
      ...placeOptions(),
    ],
    examples: ['lea diff', 'lea diff --name-status src', 'lea diff --risky --exit-code'],
  }).action(async (paths, _options, self) => (await import('./commands/diff.ts')).diff(paths, optionsOf(self)));
  define(program, {
    usage: 'undo [paths...]',
    summary: 'put files back as a snapshot has them',
    options: [
      toOption(),
      new Option('--git', "also put back git's refs, history and index"),
      new Option('-y, --yes', 'do not ask first'),
      ...placeOptions(),
    ],
    examples: ['lea undo', 'lea undo src/app.ts', 'lea undo --git --to 3f9a'],
  }).action(async (paths, _options, self) => (await import('./commands/undo.ts')).undo(paths, optionsOf(self)));
}
