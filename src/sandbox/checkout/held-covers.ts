import { join, relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import type { HeldStore, Unit } from '../../workspace/held/store.ts';
import { EMPTY, makeDirectory, writeItem } from '../../workspace/held/trees.ts';
import type { Inventory } from '../../workspace/inventory.ts';
import { statusAt } from '../../workspace/listing.ts';
import { samePath } from '../../workspace/mounts/arrange.ts';
import { type Cover, cover } from './covers.ts';

export interface Showing {
  /** Whether the sandbox can be shown its copy. Otherwise the original is read-only. */
  hasCopy(unit: Unit): boolean;
  /** Whether to make something to mount on, where the host has nothing. */
  needsPlace(unit: Unit): boolean;
  oversized: string[];
}

/** A cover for each held file and directory, and one for each exception within those. */
export function heldCovers(
  store: HeldStore,
  inventory: Inventory,
  { hasCopy, needsPlace, oversized }: Showing,
): Cover[] {
  const others = store.units.filter(({ path }) => !oversized.includes(path));
  const held = [
    ...oversized.map((path) => samePath(path, false)),
    ...others.flatMap((unit) => {
      const { path, isMountPoint } = unit;
      if (hasCopy(unit)) {
        return store.prepareMount(unit, needsPlace(unit))
          ? { ...samePath(path, true), source: store.copyOf(unit) }
          : [];
      }
      const isThere = inventory.held.includes(path) && !isMountPoint && statusAt(path)?.isSymbolicLink() === false;
      return isThere ? samePath(path, false) : [];
    }),
  ];
  const openings = inventory.openings.filter((path) => {
    const above = held.find(({ target }) => isWithin(path, target));
    const name = above?.writable ? relative(above.target, path) : '';
    if (!above || !name) return above !== undefined;
    if (statusAt(path)?.isDirectory()) makeDirectory(join(above.source, name));
    else if (!statusAt(join(above.source, name))?.isFile()) writeItem(above.source, name, EMPTY);
    return true;
  });
  return [
    ...held.map((mount) => cover('held', mount)),
    ...openings.map((path) => cover('opening', samePath(path, true))),
  ];
}

/**
 * A file that is a mount point is emptied in place of being deleted, and git must ignore what is left. It overwrites
 * nothing else that is untracked. Ignoring a tracked one changes nothing, so that is done ahead of a checkout.
 */
export function undeletable(covers: Cover[], isTracked: (path: string) => boolean): string[] {
  return covers.flatMap(({ source, target }) => {
    const copy = source === target ? undefined : statusAt(source);
    return copy?.isFile() && (copy.size === 0n || isTracked(target)) ? target : [];
  });
}
