import { type Command, Option } from 'commander';
import { installPackages } from '../../sandbox/install.ts';
import type { SandboxOptions } from '../../sandbox/target.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions } from '../grammar.ts';
import { print } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'install <package...>',
    summary: "add system packages to the sandbox's image",
    operands: ['the name of a system package, as apt or dnf knows it'],
    options: [new Option('--all', 'for every workspace, not only this one'), ...placeOptions()],
    examples: ['lea install postgresql-client', 'lea install --all tree htop'],
  }).action((names, _options, self) => install(names, optionsOf(self)));
}

async function install(names: string[], options: SandboxOptions & { all?: boolean }): Promise<void> {
  const { workspace, file, runs } = await installPackages(currentCaller(), options, names);
  print(`Installed ${names.join(', ')} for ${options.all ? 'every workspace' : workspace}, and saved in ${file}.`);
  if (runs === 0) return;
  print(
    `The sandbox is busy with ${runs === 1 ? 'a run' : `${runs} runs`}, so it keeps its image, and takes no new run.`,
  );
  print('Quit, or run lea stop, and start again. Your files and conversations stay.');
}
