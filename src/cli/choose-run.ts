import { LeaError } from '../errors.ts';
import type { RunStatus } from '../protocol/run-status.ts';
import { findWorkspace } from '../sandbox/identity.ts';
import type { Caller } from '../sandbox/target.ts';
import { findRun, listRuns } from '../supervision/runs/records.ts';
import { hasCurrentDirectory } from './caller.ts';

/**
 * The run that `lea attach` or `lea logs` is about. Without an id, the newest that `suits` in the current workspace, a
 * detached one first, or else the only one anywhere.
 */
export function chooseRun(
  caller: Caller,
  id: string | undefined,
  suits: (run: RunStatus) => boolean,
  none: string,
): RunStatus {
  const all = listRuns(caller.paths);
  if (id !== undefined) return findRun(all, id);
  const suitable = all.filter(suits).sort((one, other) => Number(other.detached) - Number(one.detached));
  const workspace = hasCurrentDirectory() ? findWorkspace(caller, undefined) : undefined;
  const chosen =
    suitable.find((run) => run.workspace === workspace) ?? (suitable.length === 1 ? suitable[0] : undefined);
  if (chosen) return chosen;
  if (suitable.length === 0) throw new LeaError(none, 'Start one with: lea --detach claude');
  throw new LeaError('Several runs could be meant, and none is in this workspace.', 'Name one from: lea ps --all');
}
