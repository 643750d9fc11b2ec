import { existsSync } from 'node:fs';
import type { Paths } from '../../config/paths.ts';
import { type SandboxFiles, tasksDirectory } from '../../sandbox/identity.ts';
import { retireSandbox } from '../../sandbox/lifecycle.ts';
import { knownSandboxes, type SandboxRecord } from '../../sandbox/record.ts';
import { readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { tasksOf } from '../../sandbox/tasks/store.ts';
import { lockHolder } from '../../system/lock.ts';
import { whereabouts } from './absence.ts';
import type { Findings } from './litter.ts';
import { Scale } from './measure.ts';
import { homesOnlyOf, valuablesOf } from './valuables.ts';

/** The sandboxes of workspaces that have been deleted. A task's is never among them. */
export function orphanedSandboxes(caller: Caller): Findings {
  const { paths } = caller;
  const found: Findings = { litter: [], kept: [] };
  for (const { files, record } of knownSandboxes(paths)) {
    const { workspace, task } = record.place;
    if (whereabouts(workspace, paths.home) === 'present') continue;
    const reason = reasonToKeep(paths, files, record);
    if (reason !== undefined) {
      found.kept.push(
        `${task === undefined ? files.id : `the task ${task}`}, whose ${workspace} is missing: ${reason}`,
      );
      continue;
    }
    const scale = new Scale();
    scale.weigh(files.log);
    found.litter.push({
      ...{ kind: 'sandbox', name: files.id, why: `${workspace} is gone` },
      bytes: scale.weigh(files.directory, ...homesOnlyOf(paths, files.id).map(({ directory }) => directory)),
      remove: () => retireSandbox(caller, files, () => reasonToKeep(paths, files, record) === undefined),
    });
  }
  return found;
}

function reasonToKeep(paths: Paths, files: SandboxFiles, { place }: SandboxRecord): string | undefined {
  const { workspace, task } = place;
  const purge = `To delete it: lea rm --purge ${files.id}`;
  if (task !== undefined) {
    const { copy } = tasksOf(paths, workspace).task(task);
    return `its work is in ${copy}. To delete it, make that directory again, and there run: lea drop ${task}`;
  }
  if (whereabouts(workspace, paths.home) !== 'deleted') return `it may be on a disk that is not mounted. ${purge}`;
  if (readState(files).status !== 'stopped' || lockHolder(files.monitorLock) !== undefined)
    return `it has not stopped. Run: lea stop ${files.id}`;
  if (existsSync(tasksDirectory(paths, workspace))) return 'it has tasks, or work of theirs that waits';
  const valuables = valuablesOf(paths, files);
  return valuables.length > 0 ? `it has ${valuables.join(', and ')}. ${purge}` : undefined;
}
