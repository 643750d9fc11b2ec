import { lstatSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { OutsideGit } from '../../config/load.ts';
import { isWithin, overlaps } from '../../policy/paths.ts';
import { realPath } from '../../system/links.ts';

const MAX_BYTES = 1024 ** 2;

/** Where the `.git` in a directory says that its git directory is. */
export function gitDirectoryAt(root: string): string | undefined {
  const path = join(root, '.git');
  if (kindOf(path) === 'directory') return path;
  const pointer = /^gitdir: (.+)$/.exec(readText(path) ?? '')?.[1];
  return pointer === undefined ? undefined : follow(root, pointer);
}

/** The repository that a linked worktree belongs to. Its `.git` file can be forged, so the repository must agree. */
export function repositoryOf(workspace: string): string | undefined {
  return /^(.+?)(\/\.git)?\/worktrees\/[^/]+$/.exec(worktreeEntry(workspace) ?? '')?.[1];
}

/** The git directory of a linked worktree or a submodule, if it names this workspace in turn. */
export function outsideGitOf(workspace: string): OutsideGit | undefined {
  const entry = worktreeEntry(workspace);
  const directory = entry === undefined ? submoduleDirectory(workspace) : dirname(dirname(entry));
  // A bare repository that holds its worktrees would show them all.
  if (directory === undefined || overlaps(directory, workspace)) return undefined;
  const isRepository = kindOf(join(directory, 'HEAD')) === 'file' && kindOf(join(directory, 'objects')) === 'directory';
  return isRepository ? { directory, entry } : undefined;
}

function worktreeEntry(workspace: string): string | undefined {
  const entry = gitDirectoryAt(workspace);
  if (entry === undefined || isWithin(entry, workspace) || !/\/worktrees\/[^/]+$/.test(entry)) return undefined;
  const back = readText(join(entry, 'gitdir'));
  return back !== undefined && follow(entry, dirname(back)) === workspace ? entry : undefined;
}

function submoduleDirectory(workspace: string): string | undefined {
  const directory = gitDirectoryAt(workspace);
  if (!directory?.includes('/modules/')) return undefined;
  const back = /^\tworktree = "?(.+?)"?$/m.exec(readText(join(directory, 'config')) ?? '')?.[1];
  // No link is followed, since a sandbox in the superproject could have planted it.
  return back !== undefined && resolve(directory, back) === workspace ? directory : undefined;
}

export function follow(from: string, pointer: string): string | undefined {
  try {
    return realPath(resolve(from, pointer));
  } catch {
    return undefined;
  }
}

/** Only a small, ordinary file: a pipe or a device in its place would hang the host. */
export function readText(path: string): string | undefined {
  return kindOf(path) === 'file' && lstatSync(path).size < MAX_BYTES ? readFileSync(path, 'utf8').trim() : undefined;
}

export function kindOf(path: string): 'file' | 'directory' | undefined {
  try {
    const stats = lstatSync(path);
    return stats.isFile() ? 'file' : stats.isDirectory() ? 'directory' : undefined;
  } catch {
    return undefined;
  }
}
