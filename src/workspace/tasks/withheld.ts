import { join, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isWithin } from '../../policy/paths.ts';
import { Patterns } from '../../policy/patterns.ts';
import { waypoints } from '../../system/links.ts';
import { childOf, lineage } from '../../system/names.ts';
import { decodePath } from '../git/encoding.ts';
import { GitFiles } from '../git/files.ts';
import { isGit } from './coverage.ts';
import { isPatch, type Outset } from './outset.ts';
import type { Origin, Task } from './store.ts';

/** What of a task stays on this machine when it runs on another. Paths are from the workspace's root. */
export interface Withheld {
  /** The files in its copy that are hidden all the same. */
  files: string[];
  /** Whether what git has, or once had, at this path stays. */
  inHistory(path: string): boolean;
  inCopy(path: string): boolean;
}

/** `hide` is the setting as it is now, which may hide more than when the task was made. */
export function withheldFrom(task: Task, origin: Origin, outset: Outset, hide: string[]): Withheld {
  const { workspace, repositories, gitfiles, links } = origin.layout;
  const [then, now] = [new Patterns(origin.hide), new Patterns(hide)];
  const [hidden, tracked] = [new Set(outset.hidden), new Set(outset.tracked)];
  const indexed = new Set(
    outset.repositories.flatMap(({ checkouts }) =>
      checkouts.flatMap(({ root, index }) => {
        const place = relative(workspace, root);
        return index.map(({ path }) => childOf(place, decodePath(path)));
      }),
    ),
  );
  const wasHidden = (path: string) => hidden.has(path) || (then.coversFile(path) && !tracked.has(path));
  const isNewlyHidden = (path: string) => now.coversFile(path) && !then.coversFile(path) && !indexed.has(path);

  const copy = new GitFiles(task.copy);
  const gitPaths = [...repositories.map(({ common }) => common), ...gitfiles, ...links];
  const ownGit = new Set(gitPaths.map((path) => relative(workspace, path)));
  const isInOwnGit = (path: string) => lineage(path).some((step) => ownGit.has(step));
  const newlyHidden = (isDeepStrictEqual(origin.hide, hide) ? [] : copy.walk(''))
    // `lea sync` puts the user's side of a conflict under the second name.
    .filter((path) => [path, path.replace(/\.checkout$/, '')].some(isNewlyHidden) && !isInOwnGit(path))
    .flatMap((path) => [path, ...endOf(task, path).filter((end) => !indexed.has(end) && !isInOwnGit(end))]);
  // A commit may have a file that the user has since taken out of git.
  const checkedOut = origin.from === undefined ? [] : [...indexed].filter(wasHidden);
  const files = new Set([...newlyHidden, ...checkedOut].sort());

  // A run on this machine may have checked one out. A Python environment may have such a name.
  const isSecret = (path: string) =>
    files.has(path) || (wasHidden(path) && !outset.given.includes(path) && copy.kind(path) === 'file');

  return {
    files: [...files],
    inHistory: (path) => files.has(path) || wasHidden(path) || isNewlyHidden(path),
    // Installed packages may have repositories of their own, whose history nothing has looked through.
    inCopy: (path) => (isInOwnGit(path) ? isPatch(path) : isSecret(path) || lineage(path).some(isGit)),
  };
}

/** Where in the copy a link leads. An absolute one names the workspace. */
function endOf({ copy, store }: Task, path: string): string[] {
  const steps = waypoints(join(copy, path));
  return steps.flatMap((step) =>
    [copy, store.workspace].filter((root) => step !== root && isWithin(step, root)).map((root) => relative(root, step)),
  );
}
