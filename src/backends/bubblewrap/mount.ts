import { LeaError } from '../../errors.ts';
import { isAlive, type ProcessIdentity } from '../../system/processes.ts';
import { type AddMounts, directMounter, MOUNT_SCRIPT } from '../mounter.ts';
import { startOnHost } from '../script.ts';

/** For the sandbox that has this init. The script stays among the host's processes, out of its sight. */
export function mountFromHost(init: ProcessIdentity): AddMounts {
  return (mounts, confirm) =>
    directMounter(startOnHost(MOUNT_SCRIPT, [String(init.pid), 'host']), mounts, async () => {
      // By now the script holds the namespace, so it was not that of a later process with the same id.
      if (!isAlive(init)) throw new LeaError('The sandbox has stopped.', 'Start a run in it.');
      await confirm();
    });
}
