import type { Command } from 'commander';
import { findTarget, type SandboxOptions } from '../../sandbox/target.ts';
import { damagedSnapshots, listSnapshots } from '../../supervision/undo/undo.ts';
import type { Summary } from '../../workspace/snapshots/history.ts';
import { currentCaller } from '../caller.ts';
import { define, jsonOption, optionsOf, placeOptions } from '../grammar.ts';
import { localTime, print, printJson, printTable } from '../output.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'snapshots',
    summary: "list this workspace's snapshots",
    options: [jsonOption(), ...placeOptions()],
    examples: ['lea snapshots', 'lea snapshots --json'],
  }).action((_options, self) => snapshots(optionsOf(self)));
}

async function snapshots(options: SandboxOptions & { json?: boolean }): Promise<void> {
  const caller = currentCaller();
  const target = findTarget(caller, options);
  for (const file of damagedSnapshots(target)) {
    caller.report.warn(
      `${file} is damaged, so that snapshot is left out. Restore the file from a backup, or delete it`,
    );
  }
  const all = await listSnapshots(target);
  const rows = all.map((one) => [one.id, localTime(one.taken), one.program, changesOf(one)]);
  if (options.json) printJson(all);
  else if (all.length === 0)
    print('No snapshots yet. An agent takes one as it starts, and so does: lea run --snapshot');
  else printTable(['SNAPSHOT', 'TAKEN', 'BEFORE', 'CHANGED'], rows);
}

function changesOf({ changed, refsChanged }: Summary): string {
  if (changed === undefined) return '';
  return `${changed} ${changed === 1 ? 'file' : 'files'}${refsChanged ? ", and git's refs" : ''}`;
}
