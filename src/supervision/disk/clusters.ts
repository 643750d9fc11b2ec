import {
  type BackendChoice,
  describeChoice,
  openBackend,
  recordedCluster,
  usedClusters,
} from '../../backends/select.ts';
import { messageOf } from '../../errors.ts';
import { sandboxFiles } from '../../sandbox/identity.ts';
import { withWritable } from '../../sandbox/record.ts';
import { readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { tryLock } from '../../system/lock.ts';
import type { Findings, Litter } from './litter.ts';

/** What this state directory has left on clusters: the objects of tasks that are gone, and the pods of those that have stopped. */
export async function strayObjects(caller: Caller): Promise<Findings> {
  const found: Findings = { litter: [], kept: [] };
  const look = (choice: BackendChoice) =>
    strayIn(caller, choice).then(
      (litter) => found.litter.push(...litter),
      (error) =>
        found.kept.push(`whatever is in ${describeChoice(choice)}, which was not reached: ${messageOf(error)}`),
    );
  await Promise.all(usedClusters(caller.paths).map(look));
  return found;
}

async function strayIn(caller: Caller, choice: BackendChoice): Promise<Litter[]> {
  const backend = await openBackend(choice, withWritable(caller));
  return (await backend.list()).flatMap(({ id, up }): Litter | [] => {
    const files = sandboxFiles(caller.paths, id);
    // One cluster can go by two names, so a task that is on any keeps its volumes.
    const isGone = () => recordedCluster(files.directory) === undefined;
    const isStray = () => isGone() || (up && readState(files).status === 'stopped');
    const remove = async () => {
      const release = tryLock(files.lock);
      try {
        if (!release || !isStray()) return false;
        await (isGone() ? backend.remote?.discard(id) : backend.remove(id));
        return true;
      } finally {
        release?.();
      }
    };
    const why = isGone() ? 'its task is gone' : 'its sandbox has stopped';
    return isStray() ? { kind: 'cluster', name: `${id} in ${describeChoice(choice)}`, bytes: 0, why, remove } : [];
  });
}
