import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import { BUILD_DIRECTORIES } from '../../config/workspace.ts';
import { LeaError } from '../../errors.ts';
import { isWithin, lineage } from '../../policy/paths.ts';

/** The directories that the sandbox gets its own of. The defaults apply only to a project of their kind. */
export function findPrivate(workspace: string, names: string[], areDefaults: boolean): string[] {
  const isUsed = (name: string) => BUILD_DIRECTORIES[name]?.some((marker) => existsSync(join(workspace, marker)));
  const wanted = [...new Set(areDefaults ? names.filter(isUsed) : names)].sort();
  const outermost = wanted.filter((name) => !wanted.some((other) => other !== name && isWithin(name, other)));
  for (const name of outermost) requirePlainDirectory(workspace, name);
  return outermost;
}

/** An engine follows links to a mount point, and so would making one. */
export function requirePlainDirectory(workspace: string, name: string): void {
  const steps = lineage(join(workspace, name)).filter((step) => isWithin(step, workspace));
  const obstacle = steps.reverse().find((step) => lstatSync(step, { throwIfNoEntry: false })?.isDirectory() === false);
  if (obstacle === undefined) return;
  throw new LeaError(
    `${name} cannot be private, since ${obstacle} is a link or a file.`,
    `Remove that, or take ${name} out of workspace.private.`,
  );
}
