import { basename, dirname, join } from 'node:path';
import { lockPath } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { Patterns } from '../../policy/patterns.ts';
import { plainText, some } from '../../policy/text.ts';
import { POD } from '../../protocol/pods.ts';
import { telling, withLock } from '../../system/lock.ts';
import { requireGit } from '../../workspace/git/host-git.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { outgoingObjects } from '../../workspace/tasks/outgoing-objects.ts';
import { isPatch, readOutset } from '../../workspace/tasks/outset.ts';
import { returningFrom } from '../../workspace/tasks/returning.ts';
import { type Task, TaskStore } from '../../workspace/tasks/store.ts';
import { withheldFrom } from '../../workspace/tasks/withheld.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import type { VolumeMount } from './plan.ts';
import type { Tree } from './transfer.ts';

/* What goes where on the agent's volume. Each part lies at its top, so no run can put a link on the way to one. */

const BY_TARGET = new Map<string, string>([
  [INSIDE.home, 'home'],
  [INSIDE.agents, 'agents'],
  [INSIDE.host, 'host'],
  [INSIDE.kube, 'kube'],
  [INSIDE.gitSettings, 'git-settings'],
  [INSIDE.borrowed, 'borrowed'],
]);
export const COPY = 'copy';
/** In the home: large, and fetched or built again by whatever needs them. */
const CACHES = [
  ...['.cache', '.npm', '.bun/install/cache', '.local/share/pnpm/store', '.local/share/containers'],
  ...['.cargo/registry', '.cargo/git', 'go/pkg/mod', '.gradle/caches', '.m2/repository', '.nuget/packages'],
];

export function taskOf({ task, workspace }: SandboxPlan): Task {
  if (!task) throw new LeaError('Only a task can run on a cluster.', 'Add --task NAME.', 'usage');
  return new TaskStore(task.store, workspace).task(task.name);
}

export function checkMounts(plan: SandboxPlan, task: Task): void {
  partsOf(plan, task);
}

export function volumeMountsOf(plan: SandboxPlan): VolumeMount[] {
  return partsOf(plan, taskOf(plan)).map(({ name, target, writable }) => ({
    subPath: name,
    target,
    writable,
    isFile: false,
  }));
}

/** All but the agents' store. No hidden file's content is in them. */
export async function outgoingTrees(plan: SandboxPlan, task: Task, host: Host): Promise<Tree[]> {
  const parts = partsOf(plan, task).filter(({ name }) => name !== 'agents');
  const origin = task.origin();
  if (!origin || !plan.task) throw new LeaError(`The task ${task.name} has been dropped.`, 'Start it again.');
  const { hide } = plan.task;
  const outset = readOutset(task);
  const withheld = withheldFrom(task, origin, outset, hide);
  if (withheld.files.length > 0)
    host.report.warn(`hidden, so not sent to the cluster: ${plainText(some(withheld.files))}`);
  const hostile = [host.paths.state, plan.workspace, ...(host.writable?.() ?? [])];
  const git = { git: requireGit(host.env, hostile), env: host.env };
  const borrowed = await withLock(
    lockPath(host.paths, task.store.lockName),
    () => outgoingObjects(task, { origin, outset, hide }, withheld, git),
    telling(host.report, 'finish with the tasks'),
  );

  const patterns = new Patterns(hide);
  const differences: Record<string, Partial<Tree>> = {
    [COPY]: { sends: (path) => !withheld.inCopy(path) },
    borrowed: { local: borrowed },
    home: { sends: (path) => !CACHES.some((cache) => isWithin(path, cache)) },
    host: { sends: (path) => !patterns.coversFile(path) },
    // What is installed has its own copy of each file.
    'store-pnpm': { sends: () => false },
  };
  const returning = returningTrees(task);
  return parts.map(({ name, source }) => ({
    ...(returning.find((tree) => tree.name === name) ?? treeOf(name, source)),
    ...(isWithin(source, task.git) && { sends: (path: string) => !isPatch(path) }),
    ...differences[name],
  }));
}

/** The copy, and the git directories that lie outside it. */
export function returningTrees(task: Task): Tree[] {
  const outside = task.mounts().filter(({ source }) => isWithin(source, task.git));
  return [
    { ...treeOf(COPY, task.copy), takes: () => returningFrom(task) },
    ...outside.map(({ source }) => treeOf(gitName(source), source)),
  ];
}

function partsOf({ mounts }: SandboxPlan, task: Task): (Mount & { name: string })[] {
  const home = mounts.find(({ target }) => target === INSIDE.home)?.source;
  const nameOf = ({ source, target }: Mount) => {
    if (source === target) return undefined;
    if (source === task.copy) return COPY;
    if (isWithin(source, task.git)) return gitName(source);
    if (home && dirname(source) === join(home, '../stores')) return `store-${basename(source)}`;
    return BY_TARGET.get(target);
  };
  const parts = mounts.map((mount) => ({ ...mount, name: nameOf(mount) ?? '' }));
  const refused = parts.filter(({ name }) => !name).map(({ target }) => target);
  if (refused.length === 0) return parts;
  throw new LeaError(
    `A task on a cluster cannot mount this machine's files: ${plainText(some(refused))}.`,
    'Leave out --mount and empty workspace.mounts, or use another backend. To send files along, put them in the workspace, and name those that git ignores in tasks.include.',
  );
}

function gitName(source: string): string {
  return `git-${basename(source)}`;
}

function treeOf(name: string, local: string): Tree {
  return { name, local, remote: `${POD.volume}/${name}` };
}
