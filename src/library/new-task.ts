import { openBackend } from '../backends/select.ts';
import { SettingsCache } from '../config/load.ts';
import { resolve } from '../sandbox/resolve.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import { checkTaskOptions } from '../sandbox/tasks/options.ts';
import { ensureTask } from '../sandbox/tasks/start.ts';
import type { Task } from '../workspace/tasks/store.ts';

/** Makes a task after the checks of a launch, but with no run, which would have to wait for its turn. */
export async function makeTask(caller: Caller, options: SandboxOptions, task: Task, from?: string): Promise<void> {
  const { launch } = resolve(caller, { options, program: { kind: 'shell' } }, new SettingsCache());
  checkTaskOptions(task, { from }, await openBackend(launch.choice, caller));
  await ensureTask(caller, launch, task, from);
}
