import { type BackendChoice, chooseBackend, recordedCluster } from '../backends/select.ts';
import type { Settings } from '../config/schema.ts';
import { LeaError } from '../errors.ts';
import { readRecord } from './record.ts';
import type { Caller, SandboxTarget } from './target.ts';

/**
 * A sandbox's backend. A task stays on its cluster, which has its home and its ignored files, whatever the settings now
 * say. One that has run here stays here, since it could have copied hidden files out of git's history.
 */
export function chooseFor(
  caller: Caller,
  { place, files, overrides }: SandboxTarget,
  settings: Settings,
): BackendChoice {
  const { task, workspace } = place;
  const cluster = task === undefined ? undefined : recordedCluster(files.directory);
  const isNamed = overrides.flags.backend !== undefined && settings.backend !== 'auto';
  const instead = `Or take its work with lea apply ${task}, and start another task.`;
  if (cluster && isNamed && settings.backend !== cluster.name) {
    const cause = `The task ${task} has its home on a cluster, and cannot move to ${settings.backend}.`;
    throw new LeaError(cause, `Leave out --backend. ${instead}`);
  }
  if (cluster) return cluster;
  const earlier = task === undefined ? undefined : readRecord(files)?.backend.name;
  // Its first start failed or was given up, and may be tried again with other settings for the cluster.
  const wanted = earlier === 'kubernetes' && !isNamed ? earlier : settings.backend;
  if (wanted === 'kubernetes' && earlier && earlier !== wanted) {
    const cause = `The task ${task} has run here, and cannot move to a cluster.`;
    throw new LeaError(cause, `Add --backend ${earlier}. ${instead}`);
  }
  return chooseBackend(wanted, caller, workspace, settings.kubernetes);
}
