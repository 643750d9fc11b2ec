import type { Caller } from '../../sandbox/target.ts';
import { strayObjects } from './clusters.ts';
import { unusedImages } from './images.ts';
import { findLeftovers } from './leftovers.ts';
import type { Findings } from './litter.ts';
import { orphanedSandboxes } from './sandboxes.ts';
import { unusedEntries } from './store.ts';

/** Looks, and changes nothing. The litter is in the order in which it can be removed. */
export async function findLitter(caller: Caller): Promise<Findings> {
  const sandboxes = orphanedSandboxes(caller);
  const leaving = sandboxes.litter.map(({ name }) => name);
  const all = [
    sandboxes,
    await strayObjects(caller),
    await unusedImages(caller, leaving),
    unusedEntries(caller, leaving),
    { litter: findLeftovers(caller.paths), kept: [] },
  ];
  return { litter: all.flatMap(({ litter }) => litter), kept: all.flatMap(({ kept }) => kept) };
}
