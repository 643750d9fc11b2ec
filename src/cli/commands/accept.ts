import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import { plainText, some } from '../../policy/text.ts';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import {
  acceptWaiting,
  allowLocations,
  discardWaiting,
  listWaiting,
  newLocations,
  summaryOf,
} from '../../supervision/accept.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { print, printJson } from '../output.ts';
import { confirm } from '../prompt.ts';
import { printWaiting, workspacePaths } from '../review.ts';

interface AcceptOptions extends SandboxOptions {
  discard?: boolean;
  yes?: boolean;
  json?: boolean;
}

export function register(program: Command): void {
  define(program, {
    usage: 'accept [paths...]',
    summary: "take runs' changes to hooks, and to agents' and editors' settings",
    operands: ['only these files or directories'],
    options: [
      new Option('--discard', 'drop the changes instead: the sandbox gets your files and commits again'),
      new Option('-y, --yes', 'do not ask first'),
      jsonOption().conflicts(['yes', 'discard']),
      ...placeOptions(),
    ],
    examples: ['lea accept', 'lea accept .husky --yes', 'lea accept --discard .mcp.json'],
  }).action((paths, _options, self) => accept(paths, optionsOf(self)));
}

async function accept(given: string[], { discard, yes, json, ...options }: AcceptOptions): Promise<void> {
  const caller = currentCaller();
  const target = findTarget(caller, options);
  const waiting = await listWaiting(caller, target, workspacePaths(caller, target, given));
  const locations = given.length > 0 || discard ? [] : newLocations(target);
  if (json) return printJson({ held: waiting.map(summaryOf), locations });
  if (given.length > 0 && waiting.length === 0) {
    throw new LeaError(`Nothing is held in ${some(given)}.`, 'See what is with: lea accept');
  }
  if (waiting.length + locations.length === 0) return print('Nothing is held.');

  printWaiting(waiting.map(summaryOf));
  for (const path of locations) print(`history   ${plainText(path)}, which the sandbox is to read`);
  const verb = discard ? 'discard' : 'accept';
  const otherwise = 'To take only some files: lea accept PATH...\nTo drop them: lea accept --discard';
  if (!yes) await confirm(verb, `Nothing was ${verb}ed`, otherwise);
  if (discard) await discardWaiting(caller, target, waiting);
  else if (waiting.length > 0) await acceptWaiting(caller, target, waiting);
  if (locations.length > 0) await allowLocations(caller, target, locations);
  print(discard ? 'Discarded.' : 'Accepted.');
}
