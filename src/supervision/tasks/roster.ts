import { join } from 'node:path';
import type { Paths } from '../../config/paths.ts';
import { sandboxFiles, sandboxId } from '../../sandbox/identity.ts';
import { knownSandboxes, readRecord } from '../../sandbox/record.ts';
import { namesIn } from '../../system/files.ts';
import { ifIntact } from '../../workspace/snapshots/objects.ts';
import { type Task, TaskStore } from '../../workspace/tasks/store.ts';
import { type TaskState, taskState } from './state.ts';

export interface TaskSummary extends Omit<TaskState, 'state'> {
  name: string;
  workspace: string;
  sandbox: string;
  /** `unknown` when lea's files on it cannot be read. */
  state: TaskState['state'] | 'unknown';
  isOnCluster: boolean;
}

/** The tasks of every workspace, by lea's own files alone, for a view that asks again and again. */
export class TaskRoster {
  readonly #paths: Paths;
  /** By the name of its directory, which follows from its workspace and so is looked up once. */
  readonly #stores = new Map<string, TaskStore>();

  constructor(paths: Paths) {
    this.#paths = paths;
  }

  tasks(): Task[] {
    return namesIn(join(this.#paths.state, 'tasks'))
      .sort()
      .flatMap((id) => this.#storeOf(id)?.list() ?? []);
  }

  summaries(): TaskSummary[] {
    return this.tasks().map((task) => summariseTask(this.#paths, task));
  }

  #storeOf(id: string): TaskStore | undefined {
    if (this.#stores.has(id)) return this.#stores.get(id);
    const directory = join(this.#paths.state, 'tasks', id);
    const tasks = new TaskStore(directory, '').list();
    if (tasks.length === 0) return undefined;
    // A task may have no sandbox, and its own files may be damaged.
    const workspace = [
      ...tasks.flatMap((task) => ifIntact(() => task.origin())?.layout.workspace ?? []),
      ...knownSandboxes(this.#paths).map(({ record }) => record.place.workspace),
    ].find((each) => sandboxId(each) === id);
    if (workspace !== undefined) this.#stores.set(id, new TaskStore(directory, workspace));
    return this.#stores.get(id);
  }
}

export function summariseTask(paths: Paths, { name, store: { workspace } }: Task): TaskSummary {
  const files = sandboxFiles(paths, sandboxId(workspace, name));
  const names = { name, workspace, sandbox: files.id };
  try {
    return { ...names, ...taskState(files), isOnCluster: readRecord(files)?.backend.name === 'kubernetes' };
  } catch {
    return { ...names, state: 'unknown', run: null, exitCode: null, isOnCluster: false };
  }
}
