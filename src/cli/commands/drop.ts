import { type Command, Option } from 'commander';
import type { SandboxOptions } from '../../sandbox/target.ts';
import { dropTask, howToKeep, lossesOf } from '../../supervision/tasks/drop.ts';
import { findTask } from '../../supervision/tasks/review.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions } from '../grammar.ts';
import { print } from '../output.ts';
import { confirm } from '../prompt.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'drop <tasks...>',
    summary: 'delete tasks, with their copies and sandboxes',
    operands: ['names from lea tasks'],
    options: [new Option('-y, --yes', 'discard work that was not applied without asking'), ...placeOptions()],
    examples: ['lea drop login', 'lea drop try-1 try-2 --yes'],
  }).action((names, _options, self) => drop(names, optionsOf(self)));
}

async function drop(names: string[], { yes, ...options }: SandboxOptions & { yes?: boolean }): Promise<void> {
  const caller = currentCaller();
  for (const target of [...new Set(names)].map((name) => findTask(caller, name, options))) {
    const { name } = target.task;
    const losses = yes ? [] : await lossesOf(caller, target);
    for (const loss of losses) caller.report.warn(`${name} has ${loss}`);
    if (losses.length > 0) await confirm('discard', `${name} was not dropped`, howToKeep(target));
    await dropTask(caller, target, yes || losses.length > 0);
    print(`Dropped ${name}.`);
  }
}
