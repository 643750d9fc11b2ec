import { existsSync, lstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BUILD_DIRECTORIES } from '../../config/workspace.ts';
import { LeaError } from '../../errors.ts';
import { isWithin, lineage } from '../../policy/paths.ts';
import type { Project } from '../dependencies/projects.ts';

/**
 * The directories that the sandbox gets its own of. The defaults apply only to a project of their kind.
 * `found` are those that the workspace itself calls for.
 */
export function findPrivate(workspace: string, names: string[], areDefaults: boolean, found: string[] = []): string[] {
  const isUsed = (name: string) => BUILD_DIRECTORIES[name]?.some((marker) => existsSync(join(workspace, marker)));
  const wanted = [...new Set([...(areDefaults ? names.filter(isUsed) : names), ...found])].sort();
  const outermost = wanted.filter((name) => !wanted.some((other) => other !== name && isWithin(name, other)));
  for (const name of outermost) requirePlainDirectory(workspace, name);
  return outermost;
}

/** The same directories of built code in a monorepo's nested projects. */
export function nestedPrivate(workspace: string, projects: Project[], names: string[]): string[] {
  return names.flatMap((name) => {
    const kind = Object.hasOwn(BUILD_DIRECTORIES, name) ? (BUILD_DIRECTORIES[name] ?? []) : [];
    const all = projects.filter(({ markers }) => markers.some((one) => kind.includes(one))).map((one) => one.directory);
    const hasRoot = kind.some((marker) => existsSync(join(workspace, marker)));
    // The members of a uv or Cargo workspace build into its root. Each of Node's may get a directory of its own.
    const isMember = (directory: string) =>
      hasRoot || all.some((other) => other !== directory && isWithin(directory, other));
    return all
      .filter(
        (directory) => name === 'node_modules' || !isMember(directory) || existsSync(join(workspace, directory, name)),
      )
      .map((directory) => join(directory, name));
  });
}

/** Whether it is a directory, or can be made one, in a directory that is there. */
export function canBePrivate(workspace: string, name: string): boolean {
  return obstacleTo(workspace, name) === undefined && existsSync(dirname(join(workspace, name)));
}

/** An engine follows links to a mount point, and so would making one. */
export function requirePlainDirectory(workspace: string, name: string): void {
  const obstacle = obstacleTo(workspace, name);
  if (obstacle === undefined) return;
  throw new LeaError(
    `${name} cannot be private, since ${obstacle} is a link or a file.`,
    `Remove that, or take ${name} out of workspace.private.`,
  );
}

function obstacleTo(workspace: string, name: string): string | undefined {
  const steps = lineage(join(workspace, name)).filter((step) => isWithin(step, workspace));
  return steps.reverse().find((step) => lstatSync(step, { throwIfNoEntry: false })?.isDirectory() === false);
}
