import { existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import * as z from 'zod';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { namesIn, readReplaceable, readStored, writeStored } from '../../system/files.ts';
import { GitFiles } from '../git/files.ts';
import { type Layout, layoutSchema, outermost, privatePath } from '../git/repository.ts';
import type { Mount } from '../mounts/arrange.ts';

const originSchema = z.object({
  version: z.literal(1),
  created: z.string(),
  /** As the user named it. */
  from: z.string().optional(),
  /** The user's repositories, of which it has its own. */
  layout: layoutSchema,
  /** By repository, the commits that its branches, stash and HEAD had at first. */
  tips: z.record(z.string(), z.array(z.string())),
  /** By directory, what git ignores there for reasons that no file of the workspace gives. */
  excludes: z.array(z.tuple([z.string(), z.array(z.string())])),
  hide: z.array(z.string()),
  /** Those that its sandbox's log had counted by then. */
  tokensBefore: z.number(),
});

/** How a task began. It never changes, and a task exists once it has been written. */
export type Origin = z.infer<typeof originSchema>;

/** One workspace's tasks, and what they share. No sandbox can write any of what they share. */
export class TaskStore {
  readonly directory: string;
  readonly workspace: string;
  /** The content of the files that tasks started from and have changed. No task's name starts with a dot. */
  readonly objects: string;
  /** Links to the user's git objects, which so outlast the host's `git gc`. */
  readonly borrowed: string;
  /** What goes to another machine in place of those: a directory for each way in which tasks began. */
  readonly outgoing: string;
  /** The checkout as it was last scanned. */
  readonly seen: string;
  /** What has been applied, and waits for `lea accept`. */
  readonly held: string;
  readonly lockName: string;

  constructor(directory: string, workspace: string) {
    this.directory = directory;
    this.workspace = workspace;
    this.objects = join(directory, '.objects');
    this.borrowed = join(directory, '.borrowed');
    this.outgoing = join(directory, '.outgoing');
    this.seen = join(directory, '.seen.json');
    this.held = join(directory, '.held.json');
    this.lockName = `${basename(directory)}.tasks`;
  }

  task(name: string): Task {
    return new Task(this, name);
  }

  list(): Task[] {
    return namesIn(this.directory)
      .filter((name) => !name.startsWith('.'))
      .sort()
      .map((name) => this.task(name))
      .filter((task) => task.exists);
  }
}

/** A named private copy of a workspace. A sandbox writes `copy` and `git`, so their content is hostile. */
export class Task {
  readonly store: TaskStore;
  readonly name: string;
  readonly directory: string;
  readonly copy: string;
  /** The git directories that lie outside the workspace, as a linked worktree's does. */
  readonly git: string;
  /** What its work is measured against. */
  readonly progress: string;
  /** The copy as it was last scanned. */
  readonly seen: string;
  /** What its git directories named at first. */
  readonly outset: string;
  /** Names the one of the store's `outgoing` that it uses. */
  readonly outgoing: string;
  readonly #origin: string;

  constructor(store: TaskStore, name: string) {
    this.store = store;
    this.name = name;
    this.directory = join(store.directory, name);
    this.copy = join(this.directory, 'copy');
    this.git = join(this.directory, 'git');
    this.progress = join(this.directory, 'progress.json');
    this.seen = join(this.directory, 'seen.json');
    this.outset = join(this.directory, 'outset.json');
    this.outgoing = join(this.directory, 'outgoing');
    this.#origin = join(this.directory, 'origin.json');
  }

  get exists(): boolean {
    return existsSync(this.#origin);
  }

  /** Even of one that is damaged. */
  get created(): string {
    const { created } = readReplaceable(this.#origin, originSchema) ?? {};
    return created ?? (statSync(this.#origin, { throwIfNoEntry: false })?.mtime ?? new Date()).toISOString();
  }

  /** What to do about damage to one of its files. */
  get fix(): string {
    return `Take what you need from ${this.copy}, then run: lea drop ${this.name} --yes`;
  }

  origin(): Origin | undefined {
    return readStored(this.#origin, originSchema, this.fix);
  }

  begin(origin: Origin): void {
    writeStored(this.#origin, origin, { durable: true });
  }

  /** Its files are left for a sweep. */
  end(): void {
    rmSync(this.#origin, { force: true });
  }

  /** Where it has what the user has at `common`. */
  gitDirectory(layout: Layout, common: string): string {
    const isInCopy = isWithin(outermost(layout, common), layout.workspace);
    return isInCopy ? join(this.copy, relative(layout.workspace, common)) : privatePath(layout, this.git, common);
  }

  mounts(): Mount[] {
    const { workspace, borrowed } = this.store;
    return [
      { source: borrowed, target: INSIDE.borrowed, writable: false },
      ...this.#outside(),
      { source: this.copy, target: workspace, writable: true },
    ];
  }

  /** A bare repository may hold the workspace, and a run may have left a link on the way there. */
  makeMountPoints(): void {
    const { workspace, borrowed } = this.store;
    mkdirSync(borrowed, { recursive: true });
    for (const { source, target } of this.#outside().filter((mount) => isWithin(workspace, mount.target))) {
      new GitFiles(source).makeDirectory(relative(target, workspace), true);
    }
  }

  #outside(): Mount[] {
    const layout = this.origin()?.layout;
    if (!layout) return [];
    return layout.repositories
      .filter(({ common }) => outermost(layout, common) === common && !isWithin(common, layout.workspace))
      .map(({ common }) => ({ source: this.gitDirectory(layout, common), target: common, writable: true }));
  }
}
