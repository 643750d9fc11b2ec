import type {
  OpenOptions,
  Run,
  RunListOptions,
  RunStatus,
  Sandbox,
  Task,
  TaskOptions,
  TaskStatus,
} from './library/api.ts';

export { LeaError, PolicyRefusal } from './errors.ts';
export type * from './library/api.ts';

/** Starts or joins a workspace's sandbox, and keeps it warm until `close`. */
export async function openSandbox(options: OpenOptions = {}): Promise<Sandbox> {
  const { open } = await import('./library/sandbox.ts');
  return open(options);
}

/** A task by its name. A new one gets its copy of the workspace at once. No sandbox starts. */
export async function openTask(name: string, options: TaskOptions = {}): Promise<Task> {
  return (await import('./library/tasks.ts')).open(name, options);
}

/** A workspace's tasks, the oldest first. */
export async function listTasks(options: Pick<OpenOptions, 'workspace'> = {}): Promise<TaskStatus[]> {
  return (await import('./library/tasks.ts')).list(options);
}

/** The runs of every sandbox, the newest first. */
export async function listRuns(options: RunListOptions = {}): Promise<RunStatus[]> {
  return (await import('./library/runs.ts')).list(options);
}

/** A run by the start of its id, whoever launched it. */
export async function getRun(id: string, options: Pick<OpenOptions, 'onMessage'> = {}): Promise<Run> {
  return (await import('./library/runs.ts')).find(id, options);
}
