import { lstatSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { LeaError } from '../errors.ts';
import { isWithin, lineage } from '../policy/paths.ts';
import { realPath } from '../system/links.ts';

export interface Whereabouts {
  cwd: string;
  home: string;
  /** `--workspace` */
  chosen?: string | undefined;
  isKnown(directory: string): boolean;
}

/** The directory that a sandbox works on, with links resolved. git is not asked: it would read the workspace's settings. */
export function locateWorkspace({ cwd, home, chosen, isKnown }: Whereabouts): string {
  if (chosen !== undefined) return realPath(resolve(cwd, chosen));
  // A repository of dotfiles in the home directory does not make the home a project.
  const candidates = lineage(cwd).filter((directory) => !isWithin(home, directory));
  const isGitRoot = (directory: string) => lstatSync(join(directory, '.git'), { throwIfNoEntry: false }) !== undefined;
  return candidates.find(isKnown) ?? candidates.find(isGitRoot) ?? cwd;
}

export function requireDirectory(workspace: string): void {
  if (statSync(workspace, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new LeaError(`The workspace ${workspace} is not a directory.`, 'Check the path given to --workspace.');
}
