import { type Command, Option } from 'commander';
import { LeaError, messageOf } from '../../errors.ts';
import { formatBytes } from '../../supervision/disk/measure.ts';
import { findLitter } from '../../supervision/disk/prune.ts';
import { currentCaller } from '../caller.ts';
import { define } from '../grammar.ts';
import { print, printTable } from '../output.ts';
import { confirm } from '../prompt.ts';

export function register(program: Command): void {
  define(program, {
    usage: 'prune',
    summary: 'remove the images, agents and sandboxes that nothing uses',
    options: [new Option('-y, --yes', 'remove them without asking')],
    examples: ['lea prune', 'lea prune --yes'],
  }).action((options) => prune(options));
}

async function prune({ yes }: { yes?: boolean }): Promise<void> {
  const caller = currentCaller();
  const { litter, kept } = await findLitter(caller);
  for (const line of kept) print(`Keeping ${line}`);
  if (litter.length === 0) return print('Nothing to remove.');
  printTable(
    ['KIND', 'NAME', 'SIZE', 'WHY'],
    litter.map(({ kind, name, bytes, why }) => [kind, name, formatBytes(bytes), why]),
  );
  if (litter.some(({ kind }) => kind === 'sandbox'))
    print("A sandbox's home goes with it, conversations included. Its audit log stays.");
  if (!yes) await confirm('remove', 'Nothing was removed', 'To see all that lea keeps: lea df');

  const failures: string[] = [];
  let removed = 0;
  for (const { name, remove } of litter) {
    try {
      if (await remove()) removed++;
      else print(`Kept ${name}, which may be in use now.`);
    } catch (error) {
      failures.push(`${name} could not be removed: ${messageOf(error)}`);
    }
  }
  print(`Removed ${removed} of ${litter.length}.`);
  if (failures.length > 0) throw new LeaError(failures.join('\n'), 'Mend that, then run: lea prune');
}
