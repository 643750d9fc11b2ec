import type { OpenOptions, Run, RunListOptions, RunStatus, Sandbox } from './library/api.ts';

export { LeaError, PolicyRefusal } from './errors.ts';
export type * from './library/api.ts';

/** Starts or joins a workspace's sandbox, and keeps it warm until `close`. */
export async function openSandbox(options: OpenOptions = {}): Promise<Sandbox> {
  const { open } = await import('./library/sandbox.ts');
  return open(options);
}

/** The runs of every sandbox, the newest first. */
export async function listRuns(options: RunListOptions = {}): Promise<RunStatus[]> {
  return (await import('./library/runs.ts')).list(options);
}

/** A run by the start of its id, whoever launched it. */
export async function getRun(id: string, options: Pick<OpenOptions, 'onMessage'> = {}): Promise<Run> {
  return (await import('./library/runs.ts')).find(id, options);
}
