import type { Command } from 'commander';
import { plainText } from '../../policy/text.ts';
import type { SandboxOptions } from '../../sandbox/target.ts';
import { syncTask } from '../../supervision/tasks/apply.ts';
import { findTask } from '../../supervision/tasks/review.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions } from '../grammar.ts';
import { print } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'sync <task>',
    summary: 'bring your newer changes into a task',
    operands: ["the task's name, as lea tasks lists it"],
    options: placeOptions(),
    examples: ['lea sync login'],
  }).action((name, _options, self) => sync(name, optionsOf(self)));
}

async function sync(name: string, options: SandboxOptions): Promise<void> {
  const caller = currentCaller();
  const { updated, deleted, conflicts } = await syncTask(caller, findTask(caller, name, options));
  if (updated.length + deleted.length + conflicts.length === 0) return print(`${name} has all your changes.`);
  for (const path of updated) print(`updated   ${plainText(path)}`);
  for (const path of deleted) print(`deleted   ${plainText(path)}`);
  for (const { path, why, beside } of conflicts) {
    const how = beside
      ? `yours is in ${beside}, empty if you deleted it; remove that when it is resolved`
      : 'see the marks in it';
    print(`conflict  ${plainText(`${path}: ${why}; ${how}`)}`);
  }
  if (conflicts.length === 0) return;
  const prompt =
    "Resolve the conflict marks, and merge and remove any *.checkout files. The checkout side is the user's.";
  print(`To have its agent resolve them: lea --task ${name} claude "${prompt}"\nThen: lea apply ${name}`);
}
