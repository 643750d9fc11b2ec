import { LeaError } from '../errors.ts';
import { installed } from '../system/installation.ts';
import type { Mount } from '../workspace/mounts/arrange.ts';
import type { GuestProcess } from './backend.ts';
import type { Script } from './script.ts';
import { type Confirm, withSteadyPaths } from './steady-paths.ts';
import { swappableSources } from './swappable.ts';

export const MOUNT_SCRIPT = installed('dist/mount.pl');

/** A backend's way to start `mount.pl` and direct it. */
export type AddMounts = (mounts: Mount[], confirm: Confirm) => Promise<void>;

/** A guest's `mount`, for walls that were built with the `planned` mounts. */
export function mountWith(add: AddMounts, planned: Mount[], state: string): GuestProcess['mount'] {
  const earlier = [...planned];
  return async (mounts) => {
    if (mounts.length === 0) return;
    const paths = swappableSources(mounts, earlier, state);
    earlier.push(...mounts);
    await withSteadyPaths(paths, (confirm) => add(mounts, confirm));
  };
}

/** Has a `mount.pl` add `mounts`, whose sources are as it sees them. */
export async function directMounter(mounter: Script, mounts: Mount[], confirm: Confirm): Promise<void> {
  const ask = async (words: string[], wanted: string) => {
    if ((await mounter.ask(words)) === wanted) return;
    const cause = (await mounter.output()).trim() || 'no answer came';
    throw new LeaError(`A mount could not be added to the running sandbox: ${cause}.`, 'Run lea stop and try again.');
  };
  try {
    const orders = mounts.flatMap(({ source, target, writable }) => [source, target, writable ? 'rw' : 'ro']);
    await ask([String(mounts.length), ...orders], 'taken');
    await confirm();
    await ask(['go'], 'mounted');
  } finally {
    mounter.close();
  }
}
