import { type Command, Option } from 'commander';
import type { Addition } from '../../integrations/registries/offer.ts';
import { saveRegistries } from '../../integrations/registries/save.ts';
import { surveyRegistries } from '../../integrations/registries/survey.ts';
import { isYes } from '../../policy/text.ts';
import { checkExposure } from '../../sandbox/exposure.ts';
import { saveNeeds } from '../../sandbox/init.ts';
import { unmetNeeds } from '../../sandbox/needs.ts';
import { describeLaunch } from '../../sandbox/resolve.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson, printTable } from '../output.ts';
import { ask } from '../prompt.ts';

interface Proposal {
  setting: string;
  value: string;
  source: string;
}

const KEY_STORE = 'key store';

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
  const launch = describeLaunch(caller, target);
  const needs = unmetNeeds(caller.paths, launch);
  const { additions, warnings } = await surveyRegistries(caller, launch);
  for (const warning of warnings) caller.report.warn(warning);
  const proposals = [...needs, ...additions.map(proposalFor)];
  const save = async () => {
    await saveNeeds(caller, options, needs);
    await saveRegistries(caller, options, additions);
  };

  if (options.json) {
    const saved = options.yes === true && proposals.length > 0;
    if (saved) await save();
    return printJson({ workspace, file, proposals, saved });
  }
  if (proposals.length === 0) return print(`Nothing to add for ${workspace}.`);
  show(workspace, proposals);
  if (!options.yes && !(await agrees())) return print('Nothing was saved. To save it, run: lea init --yes');
  await save();
  print(`Saved in ${file}.`);
  if (proposals.some(({ setting }) => !setting.startsWith('egress.'))) {
    print('Toolchains, private directories and registries apply from the next launch.');
  }
}

/** It holds no secret. */
function proposalFor(addition: Addition): Proposal {
  const { source } = addition;
  if (addition.kind === 'key') return { setting: KEY_STORE, value: addition.name, source };
  if (addition.kind === 'entry') return { setting: `egress.${addition.list}`, value: addition.entry, source };
  return { setting: addition.path.join('.'), value: String(addition.value), source };
}

function show(workspace: string, proposals: Proposal[]): void {
  print(`For ${workspace}:\n`);
  printTable(
    ['SETTING', 'ADD', 'BECAUSE OF'],
    proposals.map(({ setting, value, source }) => [setting, value, source]),
  );
  print('');
  if (proposals.some(({ setting }) => setting === 'egress.hostPorts')) {
    print('The project chose these ports. The sandbox will reach whatever listens on them on this machine.');
  }
  if (proposals.some(({ setting }) => setting === KEY_STORE || setting.startsWith('services.'))) {
    print('The tokens stay outside. The sandbox can read all that they open below each base URL, and cannot publish.');
  }
}

async function agrees(): Promise<boolean> {
  return process.stdin.isTTY && process.stdout.isTTY && isYes(await ask('Save these in your settings? [y/N] '));
}
