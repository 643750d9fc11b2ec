import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Place } from '../config/load.ts';
import { lockPath, type Paths } from '../config/paths.ts';
import { sharedFiles } from '../protocol/layout.ts';
import { digest } from '../system/digest.ts';

/** Readable, fit for a host name, and different for two folders with one name. */
export function sandboxId(workspace: string): string {
  const words = basename(workspace)
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ['workspace'];
  return `${words.join('-').slice(0, 24).replace(/-$/, '')}-${digest(workspace).slice(0, 10)}`;
}

export function sandboxesDirectory(paths: Paths): string {
  return join(paths.state, 'sandboxes');
}

/** All that lea keeps of one sandbox, apart from its home. */
export function sandboxFiles(paths: Paths, id: string) {
  const directory = join(sandboxesDirectory(paths), id);
  return {
    id,
    directory,
    ...sharedFiles(directory),
    record: join(directory, 'record.json'),
    kube: join(directory, 'kube'),
    tracked: join(directory, 'tracked.json'),
    // No backend mounts this part of a sandbox's directory.
    snapshots: join(directory, 'snapshots'),
    readOnly: join(directory, 'read-only.json'),
    undo: join(directory, 'undo.json'),
    masks: join(directory, 'masks'),
    private: join(directory, 'private'),
    lock: lockPath(paths, id),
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

/** The seal key exists from a start until a stop, whether lea or the idle proxy makes that. */
export function isStarted(files: SandboxFiles): boolean {
  return existsSync(files.sealKey);
}
