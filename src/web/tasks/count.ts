import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Paths } from '../../config/paths.ts';
import type { TaskStatus } from '../../protocol/task-status.ts';
import type { Caller } from '../../sandbox/target.ts';
import { installed } from '../../system/installation.ts';
import type { Task } from '../../workspace/tasks/store.ts';
import type { Failure } from '../api.ts';

export const MOST_WATCHED = 100;
const LIMITS = { timeout: 300_000, maxBuffer: 64 * 2 ** 20 };

export interface CountRequest {
  paths: Paths;
  workspace: string;
  name: string;
}

export interface Count extends Pick<TaskStatus, 'changes'> {
  /** The first `MOST_WATCHED` that it has changed. The user's edit of one may make or end a conflict. */
  paths: string[];
  problem?: Failure;
}

/** By the task's copy on this machine. It never throws. */
export async function countChanges({ env, paths }: Caller, { name, store: { workspace } }: Task): Promise<Count> {
  const request: CountRequest = { paths, workspace, name };
  const command = [installed('dist/count-task.cjs'), JSON.stringify(request)];
  try {
    return JSON.parse((await promisify(execFile)(process.execPath, command, { env, cwd: '/', ...LIMITS })).stdout);
  } catch {
    const problem = { cause: 'Its changes could not be counted.', fix: `Run lea tasks in ${workspace}.` };
    return { changes: null, paths: [], problem };
  }
}
