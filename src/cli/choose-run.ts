import { LeaError } from '../errors.ts';
import { some } from '../policy/text.ts';
import type { RunStatus } from '../protocol/run-status.ts';
import { findWorkspace } from '../sandbox/identity.ts';
import type { Caller } from '../sandbox/target.ts';
import { findRun, listRuns } from '../supervision/runs/records.ts';
import { hasCurrentDirectory } from './caller.ts';

export interface RunChoice {
  id: string | undefined;
  task: string | undefined;
  suits(run: RunStatus): boolean;
  /** What to say if none does. */
  none: string;
}

/** The run that `lea attach` or `lea logs` is about. */
export function chooseRun(caller: Caller, choice: RunChoice): RunStatus {
  const { id, task } = choice;
  if (id !== undefined && task !== undefined)
    throw new LeaError('--task takes no run id.', 'Give one or the other.', 'usage');
  const all = listRuns(caller.paths);
  if (id !== undefined) return findRun(all, id);
  const needsWorkspace = task !== undefined || hasCurrentDirectory();
  return chooseAmong(all, needsWorkspace ? findWorkspace(caller, undefined) : undefined, choice);
}

/**
 * Of runs that are listed newest first, the newest that suits, a detached one first: of the named task, or else of the
 * workspace itself, or of its only task that has one. Failing those, the only one anywhere.
 */
export function chooseAmong(
  all: RunStatus[],
  workspace: string | undefined,
  { task, suits, none }: Omit<RunChoice, 'id'>,
): RunStatus {
  const suitable = all.filter(suits).sort((one, other) => Number(other.detached) - Number(one.detached));
  const here = suitable.filter((run) => run.workspace === workspace);
  const own = here.find((run) => run.task === (task ?? null));
  if (own) return own;
  if (task !== undefined) throw new LeaError(`${none} in the task ${task}.`, 'List the runs with: lea ps --all');
  const tasks = [...new Set(here.flatMap((run) => run.task ?? []))].sort();
  if (tasks.length > 1) throw new LeaError(`Several tasks could be meant: ${some(tasks)}.`, 'Name one with --task.');
  const chosen = here[0] ?? (suitable.length === 1 ? suitable[0] : undefined);
  if (chosen) return chosen;
  if (suitable.length === 0) throw new LeaError(`${none}.`, 'Start one with: lea --detach claude');
  throw new LeaError('Several runs could be meant, and none is in this workspace.', 'Name one from: lea ps --all');
}
