import type { SandboxFiles } from '../../sandbox/identity.ts';
import { approvalsOf } from '../approvals/waiting.ts';
import { type Activity, readActivity } from './activity.ts';

export interface TaskState {
  /** `waiting` is for the user. */
  state: 'new' | 'queued' | 'working' | 'waiting' | 'done' | 'failed';
  /** The run that the state is about. Null if the task has had none. */
  run: string | null;
  /** Given once it is done or has failed. */
  exitCode: number | null;
  endedBy?: 'estop';
}

export function taskState(files: SandboxFiles): TaskState {
  return stateOf(readActivity(files), approvalsOf(files).length > 0);
}

/** An agent speaks for its task, whatever a server or a shell beside it does. */
export function stateOf({ runs, last }: Activity, hasQuestion: boolean): TaskState {
  const agents = runs.filter(({ run }) => run.isAgent);
  const telling = agents.length > 0 ? agents : runs;
  const chosen = telling.findLast(({ stage }) => stage === 'working') ?? telling.at(-1);
  if (hasQuestion) return { state: 'waiting', run: chosen?.run.id ?? null, exitCode: null };
  if (chosen) return { state: chosen.stage, run: chosen.run.id, exitCode: null };
  if (!last) return { state: 'new', run: null, exitCode: null };
  const { run, exitCode, endedBy } = last;
  return { state: exitCode ? 'failed' : 'done', run, exitCode, ...(endedBy && { endedBy }) };
}
