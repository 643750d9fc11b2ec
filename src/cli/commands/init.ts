import { type Command, Option } from 'commander';
import { isYes } from '../../policy/text.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { saveNeeds } from '../../sandbox/init.ts';
import { unmetNeeds } from '../../sandbox/needs.ts';
import { describeLaunch } from '../../sandbox/resolve.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import type { Need } from '../../workspace/detect/needs.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';
import { ask } from '../prompt.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'init',
    summary: 'find what the project needs, and save it in your settings',
    options: [...placeOptions(), new Option('-y, --yes', 'save without asking'), jsonOption()],
    examples: ['lea init', 'lea init --json', 'lea init --yes'],
  }).action((_options, self) => init(optionsOf(self)));
}

async function init(options: SandboxOptions & { yes?: boolean; json?: boolean }): Promise<void> {
  const caller = currentCaller();
  const target = findTarget(caller, options);
  // A section for the home directory, say, would reach every project in it.
  checkExposure(caller, target);
  const { workspace } = target.place;
  const file = target.overrides.configFile ?? caller.paths.configFile;
  const needs = unmetNeeds(caller.paths, describeLaunch(caller, target));

  if (options.json) {
    const saved = options.yes === true && needs.length > 0;
    if (saved) await saveNeeds(caller, options, needs);
    return printJson({ workspace, file, proposals: needs, saved });
  }
  if (needs.length === 0) return print(`Nothing to add for ${workspace}.`);
  show(workspace, needs);
  if (!options.yes && !(await agrees())) return print('Nothing was saved. To save it, run: lea init --yes');
  await saveNeeds(caller, options, needs);
  print(`Saved in ${file}.`);
  if (needs.some(({ setting }) => !setting.startsWith('egress.'))) {
    print('Toolchains and private directories apply from the next launch.');
  }
}

function show(workspace: string, needs: Need[]): void {
  print(`For ${workspace}:\n`);
  printTable(
    ['SETTING', 'ADD', 'BECAUSE OF'],
    needs.map(({ setting, value, source }) => [setting, value, source]),
  );
  print('');
  if (needs.some(({ setting }) => setting === 'egress.hostPorts')) {
    print('The project chose these ports. The sandbox will reach whatever listens on them on this machine.');
  }
}

async function agrees(): Promise<boolean> {
  return process.stdin.isTTY && process.stdout.isTTY && isYes(await ask('Save these in your settings? [y/N] '));
}
