import { isatty } from 'node:tty';
import { type Command, Option } from 'commander';
import { LeaError } from '../../../errors.ts';
import { sandboxFiles } from '../../../sandbox/identity.ts';
import { readRecord } from '../../../sandbox/record.ts';
import { type Caller, findTarget } from '../../../sandbox/target.ts';
import { rulesAt } from '../../../supervision/egress/inspect.ts';
import { nameOf, type Refused, refusedSince } from '../../../supervision/egress/refusals.ts';
import { isRemedied, remedyCommands } from '../../../supervision/egress/remedy.ts';
import { hasCurrentDirectory } from '../../caller.ts';
import { parseDuration } from '../../duration.ts';
import { define, jsonOption, optionsOf } from '../../grammar.ts';
import { print, printJson, printTable } from '../../output.ts';
import { ask } from '../../prompt.ts';
import { allowEntries, type ScopeOptions, scopeOf, scopeOptions } from './change.ts';
import { refreshedCaller } from './list.ts';

interface Options extends ScopeOptions {
  since: string;
  json?: boolean;
  pick?: boolean;
}

const HEADING = ['HOST', 'COUNT', 'SANDBOXES', 'TO ALLOW IT'];

export function register(egress: Command): void {
  define(egress, {
    usage: 'denied',
    summary: 'show what sandboxes were refused, and the command that allows each',
    options: [
      new Option('--since <time>', 'how far to look back').default('24h'),
      new Option('--pick', 'choose what to allow from the list, in a terminal').conflicts('json'),
      jsonOption(),
      ...scopeOptions(),
    ],
    examples: ['lea egress denied --since 7d', 'lea egress denied --pick --here'],
  }).action((_options, self) => denied(optionsOf(self)));
}

async function denied(options: Options): Promise<void> {
  const since = Date.now() - parseDuration('--since', options.since);
  const { here, expires } = scopeOf(options);
  if (!options.pick && (here || expires)) {
    throw new LeaError('--here, --workspace and --for say how to allow what you pick.', 'Add --pick.', 'usage');
  }
  if (options.pick && !(isatty(0) && isatty(1))) {
    throw new LeaError('--pick needs a terminal.', 'Run lea egress denied, then a command that it shows.', 'usage');
  }
  const caller = await refreshedCaller();
  const refused = refusedSince(caller.paths, since);
  if (options.pick) return pick(caller, stillRefused(caller, refused, options), options);
  if (options.json)
    return printJson(
      refused.map(({ remedy, advice, ...rest }) => ({ ...rest, command: commandFor({ remedy, advice }) })),
    );
  if (refused.length === 0) return print(`Nothing was refused in the last ${options.since}.`);
  printTable(HEADING, refused.map(row));
}

/** Those that a command can allow, and that a sandbox which asked would be refused again. */
function stillRefused(caller: Caller, refused: Refused[], options: Options): Refused[] {
  const target = findTarget(caller, hasCurrentDirectory() ? options : { workspace: caller.paths.home, ...options });
  const policies = [...new Set(refused.flatMap(({ sandboxes }) => sandboxes))].map((id) => {
    const files = sandboxFiles(caller.paths, id);
    // A removed sandbox has left no place, so the caller's own stands in.
    const place = readRecord(files)?.place ?? target.place;
    return { id, policy: rulesAt(caller, { ...target, files, place }).policy };
  });
  return refused.filter(({ remedy, sandboxes, host, port }) =>
    policies.some(({ id, policy }) => remedy && sandboxes.includes(id) && !isRemedied({ host, port }, remedy, policy)),
  );
}

async function pick(caller: Caller, refused: Refused[], options: Options): Promise<void> {
  if (refused.length === 0) return print(`Nothing refused in the last ${options.since} is left to allow.`);
  printTable(
    ['', ...HEADING],
    refused.map((each, index) => [String(index + 1), ...row(each)]),
  );
  const words = ((await ask('Allow which? Numbers, or Enter for none: ')) ?? '').split(/[\s,]+/).filter(Boolean);
  if (words.length === 0) return print('Nothing was changed.');
  const remedies = words.map((word) => {
    const remedy = /^\d+$/.test(word) ? refused[Number(word) - 1]?.remedy : undefined;
    if (remedy) return remedy;
    throw new LeaError(
      `${word} is not in the list, so nothing was changed.`,
      `Give numbers from 1 to ${refused.length}.`,
      'usage',
    );
  });
  await allowEntries(caller, remedies, options);
}

function row(refused: Refused): string[] {
  const { count, sandboxes, reason, code } = refused;
  // Its command opens far more than the request, so the user should know why.
  const remark = code === 'credential' ? ` # ${reason}` : '';
  const command = commandFor(refused);
  return [nameOf(refused), String(count), sandboxes.join(', '), command ? command + remark : `(${reason})`];
}

function commandFor({ remedy, advice }: Pick<Refused, 'remedy' | 'advice'>): string | null {
  return remedyCommands(remedy ? [remedy] : [])[0] ?? advice ?? null;
}
