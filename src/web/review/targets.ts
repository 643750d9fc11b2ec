import { LeaError } from '../../errors.ts';
import { sandboxId } from '../../sandbox/identity.ts';
import { knownSandboxes } from '../../sandbox/record.ts';
import { type Caller, findTarget, type SandboxTarget } from '../../sandbox/target.ts';
import { tasksOf } from '../../sandbox/tasks/store.ts';
import { workspacesOfTasks } from '../../sandbox/tasks/workspaces.ts';
import { findTask, type TaskTarget } from '../../supervision/tasks/review.ts';

/** A task that has not run, and a workspace in which only tasks have, have no record of their own. */
export function targetOf(caller: Caller, sandbox: string): SandboxTarget | TaskTarget {
  const known = knownSandboxes(caller.paths);
  const places = [...known.map(({ record }) => record.place), ...workspacesOfTasks(caller.paths)];
  for (const workspace of new Set(places.map(({ workspace }) => workspace))) {
    if (sandboxId(workspace) === sandbox) {
      const config = known.find(({ files }) => files.id === sandbox)?.record.overrides.configFile;
      return findTarget(caller, { workspace, config });
    }
    const task = tasksIn(caller, workspace).find((one) => one.sandbox === sandbox);
    if (task) return findTask(caller, task.name, { workspace });
  }
  throw new LeaError(`There is no sandbox named ${sandbox}.`, 'Choose another.');
}

export function taskOf(caller: Caller, sandbox: string): TaskTarget {
  const target = targetOf(caller, sandbox);
  if ('task' in target) return target;
  throw new LeaError(`${sandbox} is a workspace's own sandbox, and no task.`, 'Choose a task.');
}

export function tasksIn({ paths }: Caller, workspace: string): { name: string; sandbox: string }[] {
  return tasksOf(paths, workspace)
    .list()
    .map(({ name }) => ({ name, sandbox: sandboxId(workspace, name) }));
}
