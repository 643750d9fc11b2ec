import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Place } from '../config/load.ts';
import { lockPath, type Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { sharedFiles } from '../protocol/layout.ts';
import { digest } from '../system/digest.ts';
import { locateWorkspace } from '../workspace/locate.ts';

/** Readable, fit for a host name, and different for two folders with one name. */
export function sandboxId(workspace: string, task?: string): string {
  const names = task === undefined ? [] : [task];
  return [...[basename(workspace), ...names].map(slugOf), digest(workspace, ...names).slice(0, 10)].join('-');
}

function slugOf(name: string): string {
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? ['workspace'];
  return words.join('-').slice(0, 24).replace(/-$/, '');
}

export function checkTaskName(name: string): string {
  if (/^[a-z0-9][\w.-]{0,63}$/i.test(name)) return name;
  const fix = 'Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or a digit.';
  throw new LeaError(`"${name}" cannot be the name of a task.`, fix, 'usage');
}

/** Links are resolved. An absolute `chosen` must not need the caller's directory, which may be gone. */
export function findWorkspace(caller: { cwd: string; paths: Paths }, chosen: string | undefined): string {
  const { paths } = caller;
  const isKnown = (directory: string) =>
    existsSync(sandboxFiles(paths, sandboxId(directory)).record) || existsSync(tasksDirectory(paths, directory));
  return locateWorkspace({ cwd: chosen?.startsWith('/') ? '/' : caller.cwd, home: paths.home, chosen, isKnown });
}

export function sandboxesDirectory(paths: Pick<Paths, 'state'>): string {
  return join(paths.state, 'sandboxes');
}

/** All that lea keeps of one sandbox, apart from its home. */
export function sandboxFiles(paths: Pick<Paths, 'state'>, id: string) {
  const directory = join(sandboxesDirectory(paths), id);
  return {
    id,
    directory,
    ...sharedFiles(directory),
    record: join(directory, 'record.json'),
    kube: join(directory, 'kube'),
    gitSettings: join(directory, 'git-settings'),
    tracked: join(directory, 'tracked.json'),
    // No backend mounts this part of a sandbox's directory.
    snapshots: join(directory, 'snapshots'),
    readOnly: join(directory, 'read-only.json'),
    undo: join(directory, 'undo.json'),
    masks: join(directory, 'masks'),
    private: join(directory, 'private'),
    projects: join(directory, 'projects.json'),
    separated: join(directory, 'separated.json'),
    checkout: join(directory, 'checkout.json'),
    git: join(directory, 'git'),
    held: join(directory, 'held'),
    // For all sandboxes, since worktrees share a repository.
    ledgers: join(paths.state, 'repositories'),
    runs: join(directory, 'runs'),
    notices: join(directory, 'notices'),
    lock: lockPath(paths, id),
    gitLock: lockPath(paths, `${id}.git`),
    heldLock: lockPath(paths, `${id}.held`),
    // Apart from the rest, which a proxy may enter and a purge deletes.
    monitorSocket: join(paths.state, 'monitors', `${id}.sock`),
    monitorLog: join(paths.state, 'monitors', `${id}.log`),
    monitorLock: lockPath(paths, `${id}.monitor`),
  };
}

export type SandboxFiles = ReturnType<typeof sandboxFiles>;

/** A workspace's tasks lie apart from their sandboxes, so that removing a sandbox takes no work with it. */
export function tasksDirectory(paths: Pick<Paths, 'state'>, workspace: string): string {
  return join(paths.state, 'tasks', sandboxId(workspace));
}

export function homesDirectory(paths: Paths): string {
  return join(paths.state, 'homes');
}

/** A home, and what goes with it. Its sandbox has an entry in `claims`, as did each worktree that shared one in lea 0.1. */
export function homeFiles(paths: Paths, name: string) {
  const directory = join(homesDirectory(paths), name);
  return {
    home: join(directory, 'home'),
    mirror: join(directory, 'mirror'),
    stores: join(directory, 'stores'),
    claims: join(directory, 'claims'),
    accounts: join(directory, 'accounts.json'),
  };
}

export type HomeFiles = ReturnType<typeof homeFiles>;

/** For a worktree that has none yet, its repository's, which its own will start from. */
export function workspaceHome(paths: Paths, { workspace, repository }: Place): HomeFiles {
  const own = homeFiles(paths, sandboxId(workspace));
  if (repository === undefined || existsSync(own.home)) return own;
  const main = homeFiles(paths, sandboxId(repository));
  return existsSync(main.home) ? main : own;
}

/** A task reads the kubeconfig that `lea kube refresh` gives its workspace. */
export function placeFiles(paths: Paths, place: Place) {
  const files = sandboxFiles(paths, sandboxId(place.workspace, place.task));
  return { ...files, ...homeFiles(paths, files.id), kube: sandboxFiles(paths, sandboxId(place.workspace)).kube };
}

export type PlaceFiles = ReturnType<typeof placeFiles>;
