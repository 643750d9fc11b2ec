import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Place } from '../config/load.ts';
import { lockPath, type Paths } from '../config/paths.ts';
import { sharedFiles } from '../protocol/layout.ts';
import { digest } from '../system/digest.ts';
import { locateWorkspace } from '../workspace/locate.ts';

/** Readable, fit for a host name, and different for two folders with one name. */
export function sandboxId(workspace: string): string {
  const words = basename(workspace)
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['workspace'];
  return `${words.join('-').slice(0, 24).replace(/-$/, '')}-${digest(workspace).slice(0, 10)}`;
}

/** Links are resolved. An absolute `chosen` must not need the caller's directory, which may be gone. */
export function findWorkspace(caller: { cwd: string; paths: Paths }, chosen: string | undefined): string {
  const { paths } = caller;
  const isKnown = (directory: string) => existsSync(sandboxFiles(paths, sandboxId(directory)).record);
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

export function homesDirectory(paths: Paths): string {
  return join(paths.state, 'homes');
}

/** A home, and what goes with it. Each sandbox that has used it has an entry in `claims` until it is purged. */
export function homeFiles(paths: Paths, name: string) {
  const directory = join(homesDirectory(paths), name);
  return { home: join(directory, 'home'), mirror: join(directory, 'mirror'), claims: join(directory, 'claims') };
}

/** A repository's worktrees share a whole home: an agent keeps its login in several files, and replaces them. */
export function placeFiles(paths: Paths, { workspace, repository }: Place) {
  return { ...sandboxFiles(paths, sandboxId(workspace)), ...homeFiles(paths, sandboxId(repository ?? workspace)) };
}

export type PlaceFiles = ReturnType<typeof placeFiles>;
