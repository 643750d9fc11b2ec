import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { DiskFull, isDiskFull, LeaError } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { some } from '../../policy/text.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import type { View } from '../../sandbox/view.ts';
import { readReplaceable, writeStored } from '../../system/files.ts';
import type { Reporter } from '../../system/reporter.ts';
import { environmentsIn, packagesOf, pythonDirectories } from '../../workspace/dependencies/python.ts';
import { statusAt } from '../../workspace/listing.ts';
import { childOf } from '../../workspace/snapshots/names.ts';
import { pnpmDirectories, recordOfInstall } from './pnpm.ts';

const PATIENCE_MS = 2_000;

/** By installed tree, its stamp when it was last gone through. */
const schema = z.object({ version: z.literal(1), stamps: z.record(z.string(), z.string()) });

type Sight = Pick<View, 'workspace' | 'projects' | 'private'>;

/** Parts what the host has installed from the host's stores, if anything was installed since the last time. */
export async function separateInstalled(report: Reporter, files: SandboxFiles, view: Sight): Promise<void> {
  const stamps = stampsOf(view);
  if (stamps.length === 0) return;
  const before = readReplaceable(files.separated, schema)?.stamps ?? {};
  const changed = stamps.filter(([top, stamp]) => before[top] !== stamp).map(([top]) => top);
  if (changed.length === 0) return;

  const { separateFiles } = await import('../../workspace/dependencies/separate.ts');
  const note = `copying what ${some(changed)} shares with your package store, so that no run can change the store`;
  const slow = setTimeout(() => report.note(note), PATIENCE_MS);
  try {
    for (const top of changed) refuseShared(top, await separateFiles(view.workspace, top));
  } catch (error) {
    throw isDiskFull(error) ? new DiskFull(view.workspace) : error;
  } finally {
    clearTimeout(slow);
  }
  mkdirSync(files.directory, { recursive: true, mode: 0o700 });
  const stored: z.infer<typeof schema> = { version: 1, stamps: Object.fromEntries(stamps) };
  writeStored(files.separated, stored);
}

/** Every install changes one of these paths, and no run can set a change time. */
function stampsOf({ workspace, projects, private: own }: Sight): [top: string, stamp: string][] {
  const trees = [
    ...pnpmDirectories(projects).map((directory) => {
      const top = childOf(directory, 'node_modules');
      return { top, signs: [recordOfInstall(directory), `${top}/.pnpm`] };
    }),
    ...pythonDirectories(projects)
      .flatMap((directory) => environmentsIn(workspace, directory))
      .map((one) => ({ top: one.path, signs: [`${one.path}/pyvenv.cfg`, packagesOf(one)] })),
  ];
  return trees.flatMap(({ top, signs }): [string, string][] => {
    if (own.some((name) => isWithin(top, name))) return [];
    const statuses = signs.map((path) => statusAt(join(workspace, path)));
    return statuses.some(Boolean) ? [[top, statuses.map((one) => `${one?.ino}:${one?.ctimeNs}`).join()]] : [];
  });
}

function refuseShared(top: string, left: string[]): void {
  if (left.length === 0) return;
  throw new LeaError(
    `A run could change files outside the workspace through ${some(left, 3)}: lea cannot replace these hard links.`,
    `Delete ${top} and install again, or add it to workspace.private.`,
  );
}
