import { join } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { type Mount, parentsFirst, samePath } from '../mounts/arrange.ts';
import { borrowedPath, type Layout, lfsBeside, outermost, privatePath } from './repository.ts';

/** Puts a private git directory in the place of each of the user's. `Carrier.prepare` makes what these need. */
export function privateMounts(layout: Layout, directory: string): Mount[] {
  const mounts = layout.repositories.flatMap(({ common, checkouts, objects, withLfs, withAlternates }) => {
    const top = outermost(layout, common);
    const seenAt = (path: string) => join(top, borrowedPath(path));
    const readOnly = (source: string, target: string) => ({ source, target, writable: false });
    return [
      { source: privatePath(layout, directory, top), target: top, writable: true },
      ...objects.map((path) => readOnly(path, seenAt(path))),
      ...withLfs.map((path) => readOnly(lfsBeside(path), lfsBeside(seenAt(path)))),
      // The user's list of alternates names places that are not there inside, and git would say so at every command.
      ...withAlternates.map((path) => readOnly(emptyDirectory(directory), join(seenAt(path), 'info'))),
      ...checkoutsWithin(common, checkouts),
    ];
  });
  return parentsFirst([...mounts, ...layout.gitfiles.map((path) => samePath(path, false))]);
}

/** The user's own git directories, read-only, for where there can be no private ones. */
export function readOnlyMounts({ repositories, gitfiles }: Layout): Mount[] {
  return parentsFirst([
    ...repositories.flatMap(({ common, checkouts, objects }) => [
      ...[common, ...objects.filter((path) => !isWithin(path, common))].map((path) => samePath(path, false)),
      ...checkoutsWithin(common, checkouts),
    ]),
    ...gitfiles.map((path) => samePath(path, false)),
  ]);
}

export function hookDirectories(layout: Layout, directory: string): { host: string; copy: string }[] {
  return layout.repositories.map(({ common }) => ({
    host: join(common, 'hooks'),
    copy: join(privatePath(layout, directory, common), 'hooks'),
  }));
}

export function emptyDirectory(directory: string): string {
  return join(directory, 'empty');
}

/** A bare repository may hold its own worktrees, which its mount would cover. */
function checkoutsWithin(common: string, checkouts: { root: string }[]): Mount[] {
  return checkouts.filter(({ root }) => isWithin(root, common)).map(({ root }) => samePath(root, true));
}
