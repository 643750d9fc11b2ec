import { lstatSync, readdirSync } from 'node:fs';
import { lineage } from '../../policy/paths.ts';

/** Where disks and shares come and go with their mount points, or lie right below. */
const MOUNT_PLACES = /^\/(mnt|media|run\/media|Volumes|net|home|Users)(\/[^/]+)?$|^\/$|\/(gvfs|CloudStorage)$/;

/** `away` is for a workspace that may be on a disk which is not mounted, or that cannot be looked at. */
export function whereabouts(workspace: string, home: string): 'present' | 'deleted' | 'away' {
  try {
    const nearest = lineage(workspace).find((path) => lstatSync(path, { throwIfNoEntry: false })) ?? '/';
    if (nearest === workspace) return 'present';
    if (nearest === home) return 'deleted';
    // A mount point without its disk is an empty directory.
    return MOUNT_PLACES.test(nearest) || readdirSync(nearest).length === 0 ? 'away' : 'deleted';
  } catch {
    return 'away';
  }
}
