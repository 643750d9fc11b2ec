import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import type { Paths } from '../../config/paths.ts';
import { namesIn, readReplaceable, writeStored } from '../../system/files.ts';
import { sandboxId } from '../identity.ts';
import type { SandboxTarget } from '../target.ts';

/* A workspace in which only tasks have run has no sandbox, and is still the user's once they have all been dropped. */

const schema = z.object({ version: z.literal(1), workspace: z.string(), config: z.string().optional() });

const directoryOf = ({ state }: Paths) => join(state, 'workspaces');

export function noteWorkspace(paths: Paths, { place: { workspace }, overrides }: SandboxTarget): void {
  const note: z.infer<typeof schema> = { version: 1, workspace, config: overrides.configFile };
  mkdirSync(directoryOf(paths), { recursive: true, mode: 0o700 });
  writeStored(join(directoryOf(paths), `${sandboxId(workspace)}.json`), note);
}

/** Each with the settings file of its latest task, and when that began. */
export function workspacesOfTasks(paths: Paths): (z.infer<typeof schema> & { time: number })[] {
  return namesIn(directoryOf(paths)).flatMap((name) => {
    const path = join(directoryOf(paths), name);
    const note = readReplaceable(path, schema);
    return note ? { ...note, time: statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 } : [];
  });
}
