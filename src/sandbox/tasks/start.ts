import { mkdirSync } from 'node:fs';
import type { Task } from '../../workspace/tasks/store.ts';
import type { Launch } from '../resolve.ts';
import type { Caller } from '../target.ts';

export async function ensureTask(
  _caller: Caller,
  _launch: Launch,
  task: Task,
  _from: string | undefined,
): Promise<void> {
  mkdirSync(task.copy, { recursive: true });
}
