import { relative, resolve } from 'node:path';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { checkTaskName, findWorkspace } from '../sandbox/identity.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import { noSuchTask, tasksOf } from '../sandbox/tasks/store.ts';
import { applyAsBranch, applyPreviewed, previewApply, syncTask } from '../supervision/tasks/apply.ts';
import { dropTask } from '../supervision/tasks/drop.ts';
import { listTasks, statusOf } from '../supervision/tasks/list.ts';
import { diffTask, findTask, type TaskTarget } from '../supervision/tasks/review.ts';
import type { Task as StoredTask } from '../workspace/tasks/store.ts';
import type {
  ApplyResult,
  BranchResult,
  OpenOptions,
  PathOptions,
  SyncResult,
  Task,
  TaskDiff,
  TaskOptions,
  TaskStatus,
} from './api.ts';
import { libraryCaller, warnIfExposed } from './caller.ts';
import * as shapes from './options.ts';
import { checked } from './options.ts';
import { Launching } from './runner.ts';

export async function open(named: string, given: TaskOptions): Promise<Task> {
  const name = checkTaskName(checked('this name', shapes.path, named));
  const { onMessage, from, ...rest } = checked('these options', shapes.taskOptions, given);
  const caller = libraryCaller(onMessage);
  const options = { ...rest, task: name, workspace: findWorkspace(caller, rest.workspace) };
  const task = tasksOf(caller.paths, options.workspace).task(name);
  if (!task.exists || from !== undefined) await (await import('./new-task.ts')).makeTask(caller, options, task, from);
  warnIfExposed(caller, options.workspace);
  return new OpenTask(caller, options, task);
}

export function list(given: Pick<OpenOptions, 'workspace'>): Promise<TaskStatus[]> {
  const { workspace } = checked('these options', shapes.taskListOptions, given);
  const caller = libraryCaller(undefined);
  return listTasks(caller, findWorkspace(caller, workspace));
}

/** It keeps no sandbox warm: the run that does so would take a turn, and other tasks would wait for ever. */
class OpenTask extends Launching implements Task {
  readonly name: string;
  readonly #options: SandboxOptions;
  readonly #task: StoredTask;

  constructor(caller: Caller, options: SandboxOptions & { workspace: string }, task: StoredTask) {
    super(caller, options);
    this.name = task.name;
    this.#options = options;
    this.#task = task;
  }

  async status(): Promise<TaskStatus> {
    return statusOf(this.caller, this.#find().task);
  }

  async diff(given: PathOptions & { patch?: boolean } = {}): Promise<TaskDiff> {
    const { paths, patch = true } = checked('these options', shapes.diffOptions, given);
    return diffTask(this.caller, this.#find(), { paths: this.#fromRoot(paths), patch, risky: false });
  }

  async apply(given: PathOptions = {}): Promise<ApplyResult> {
    const paths = this.#fromRoot(checked('these options', shapes.applyOptions, given).paths);
    const target = this.#find();
    const preview = await previewApply(this.caller, target, { paths, isAsked: false });
    const { edits: _, ...shown } = preview;
    return shown.outcome === 'applied' ? applyPreviewed(this.caller, target, preview) : shown;
  }

  async branch(name: string): Promise<BranchResult> {
    return applyAsBranch(this.caller, this.#find(), checked('this name', shapes.path, name));
  }

  async sync(): Promise<SyncResult> {
    return syncTask(this.caller, this.#find());
  }

  async drop(given: { discard?: boolean } = {}): Promise<void> {
    const { discard = false } = checked('these options', shapes.dropOptions, given);
    return dropTask(this.caller, this.#find(), discard);
  }

  /** A launch would make a dropped task anew. */
  protected requireOpen(): void {
    if (!this.#task.exists) throw noSuchTask(this.#task);
  }

  #find(): TaskTarget {
    return findTask(this.caller, this.name, this.#options);
  }

  #fromRoot(given: string[] = []): string[] {
    const { workspace } = this;
    return given.map((text) => {
      const path = resolve(workspace, text);
      if (isWithin(path, workspace)) return relative(workspace, path);
      throw new LeaError(`${text} is outside the workspace.`, `Give a path in ${workspace}.`, 'usage');
    });
  }
}
