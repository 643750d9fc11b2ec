import { join } from 'node:path';
import type { Paths } from '../../config/paths.ts';
import { loginPaths } from '../../config/shipped-agents.ts';
import { homeFiles, homesDirectory, type SandboxFiles } from '../../sandbox/identity.ts';
import { namesIn } from '../../system/files.ts';
import { readBase } from '../../workspace/git/base.ts';
import { HeldStore } from '../../workspace/held/store.ts';
import { statusAt } from '../../workspace/listing.ts';
import type { Snapshot } from '../../workspace/snapshots/format.ts';
import { SnapshotStore } from '../../workspace/snapshots/store.ts';

const AS_IT_IS = { skips: () => false, isHidden: () => false, isException: () => false };

/** What would go with a sandbox and cannot be had again, in words. */
export function valuablesOf(paths: Paths, files: SandboxFiles): string[] {
  const store = new SnapshotStore(files.snapshots, '');
  const snapshots = store.list().length + store.damaged().length;
  const logins = loginPaths();
  const hasLogin = homesOnlyOf(paths, files.id).some(({ home }) => logins.some((path) => statusAt(join(home, path))));
  return [
    ...(snapshots > 0 ? [snapshots === 1 ? 'a snapshot' : `${snapshots} snapshots`] : []),
    ...(hasLogin ? ['a login'] : []),
    ...waitingIn(files),
  ];
}

/** The newest first. */
export function snapshotsOf(files: SandboxFiles): Snapshot[] {
  return new SnapshotStore(files.snapshots, '').list();
}

/** The homes that no other sandbox has a claim on. */
export function homesOnlyOf(paths: Paths, id: string) {
  return namesIn(homesDirectory(paths))
    .map((name) => ({ ...homeFiles(paths, name), directory: join(homesDirectory(paths), name) }))
    .filter(({ claims }) => namesIn(claims).join() === id);
}

/** By lea's own files, since the workspace may be gone. */
function waitingIn(files: SandboxFiles): string[] {
  const bases = join(files.git, 'bases');
  // What the last round had to say is about something that it could not carry.
  const isSettled = (name: string) => {
    const base = readBase(join(bases, name));
    return base !== undefined && base.waiting.length + base.said.length === 0;
  };
  return [
    ...(namesIn(bases).every(isSettled) ? [] : ['commits that may not have reached your repository']),
    ...(hasHeldChanges(files) ? ['changes to held files'] : []),
  ];
}

function hasHeldChanges(files: SandboxFiles): boolean {
  try {
    const store = new HeldStore(files.held, AS_IT_IS);
    const { changes, overfull } = store.compare();
    const hasAddition = store.units.some(({ addition }) => addition !== undefined);
    return hasAddition || changes.length + overfull.length + namesIn(join(files.held, 'taken')).length > 0;
  } catch {
    return true;
  }
}
