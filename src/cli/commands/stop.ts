import { existsSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { LeaError } from '../../errors.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { tidyAll } from '../../sandbox/inventory.ts';
import { cancelQueued, removeSandbox, stopSandbox } from '../../sandbox/lifecycle.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import { type Caller, findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { snapshotsOf } from '../../supervision/disk/valuables.ts';
import { allDone } from '../../system/waiting.ts';
import { currentCaller } from '../caller.ts';
import { define, optionsOf, placeOptions, taskOption } from '../grammar.ts';
import { localTime, print } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'stop [sandbox]',
    summary: "stop this workspace's sandbox and its runs",
    operands: ["a name from lea ls (default: this workspace's sandbox)"],
    options: [new Option('--all', 'stop every sandbox'), ...placeOptions(), taskOption()],
    examples: ['lea stop', 'lea stop --task login', 'lea stop --all'],
  }).action((id, _options, self) => stop(id, optionsOf(self)));
  define(program, {
    usage: 'rm [sandbox]',
    summary: 'stop a sandbox and forget its workspace',
    details:
      "Its home, snapshots and log stay, unless you add --purge. Your project's files and its tasks always stay.",
    operands: ["a name from lea ls (default: this workspace's sandbox)"],
    options: [new Option('--purge', 'also delete its home, its snapshots and its log'), ...placeOptions()],
    examples: ['lea rm', 'lea rm --purge shop-1a2b3c4d5e'],
  }).action((id, _options, self) => rm(id, optionsOf(self)));
}

async function stop(id: string | undefined, options: SandboxOptions & { all?: boolean }): Promise<void> {
  if (options.all && id) throw new LeaError('--all takes no sandbox name.', 'Give one or the other.', 'usage');
  if (options.task !== undefined && (options.all || id))
    throw new LeaError('--task takes neither --all nor a sandbox name.', 'Give one or the other.', 'usage');
  const caller = currentCaller();
  const chosen = options.all ? allSandboxFiles(caller.paths) : [choose(caller, id, options)];
  const stopped = new Set<string>();
  // First, or a queued task would take the turn of one that is stopped.
  await allDone(chosen.map(async (files) => (await cancelQueued(files)) && stopped.add(files.id)));
  await allDone(chosen.map(async (files) => (await stopSandbox(caller, files)) && stopped.add(files.id)));
  await tidyAll(caller);
  print(stopped.size > 0 ? `Stopped ${[...stopped].sort().join(', ')}.` : 'Nothing was running.');
}

async function rm(id: string | undefined, options: SandboxOptions & { purge?: boolean }): Promise<void> {
  const caller = currentCaller();
  const files = choose(caller, id, options);
  if (!existsSync(files.directory)) throw new LeaError('This workspace has no sandbox.', 'List them with: lea ls');
  const snapshots = options.purge ? snapshotsOf(files) : [];
  await removeSandbox(caller, files, options.purge ?? false);
  for (const { id, taken, program } of snapshots)
    print(`Deleted the snapshot ${id}, taken ${localTime(taken)} before ${program}.`);
  print(
    `Removed ${files.id}${options.purge ? ', with its home and its log.' : '. Its home, snapshots and log are kept; --purge deletes them.'}`,
  );
}

function choose(caller: Caller, id: string | undefined, options: SandboxOptions): SandboxFiles {
  if (id === undefined) return findTarget(caller, options).files;
  const all = allSandboxFiles(caller.paths);
  const named = all.find((files) => files.id === id);
  if (named) return named;
  const meant = all.flatMap((files) => (files.id.startsWith(id) ? files.id : []));
  const fix = meant.length > 0 ? `Did you mean ${meant.join(' or ')}?` : 'List them with: lea ls';
  throw new LeaError(`There is no sandbox named ${id}.`, fix);
}
