import { join } from 'node:path';
import * as z from 'zod';
import { digest } from '../system/digest.ts';
import { namesIn, readReplaceable, readStored } from '../system/files.ts';
import type { Layer } from './layers.ts';
import type { Place } from './load.ts';
import type { Paths } from './paths.ts';
import { merge, treeWith } from './tree.ts';

/* What the user has trusted of a workspace. It is this copy that counts, and never the workspace's own files. */

export const PROJECT_FILE = '.lea.yaml';

const additionsSchema = z.record(z.string(), z.array(z.union([z.string(), z.number()])));

const trustedSchema = z.object({
  version: z.literal(1),
  workspace: z.string(),
  /** What its `.lea.yaml` adds, by setting. */
  additions: additionsSchema,
  /** A digest of each file, by its path in the workspace. */
  files: z.record(z.string(), z.string()),
  /** The digest of a `.lea.yaml` that the user does not want, and is not to be reminded of. */
  declined: z.string().optional(),
});

export type Trusted = z.infer<typeof trustedSchema>;
export type Additions = z.infer<typeof additionsSchema>;

export function trustDirectory({ state }: Pick<Paths, 'state'>, workspace?: string): string {
  return join(state, 'trust', workspace === undefined ? '' : digest(workspace));
}

export function trustFile(paths: Paths, workspace: string): string {
  return join(trustDirectory(paths, workspace), 'trusted.json');
}

/** A linked worktree goes by its repository's, until it has its own. */
export function readTrusted(paths: Paths, { workspace, repository }: Place): Trusted | undefined {
  const read = (one: string) => readStored(trustFile(paths, one), trustedSchema, 'Delete it, then run: lea trust');
  return read(workspace) ?? (repository === undefined ? undefined : read(repository));
}

export function allTrusted(paths: Paths): Trusted[] {
  const directory = trustDirectory(paths);
  return namesIn(directory).flatMap(
    (name) => readReplaceable(join(directory, name, 'trusted.json'), trustedSchema) ?? [],
  );
}

export function copyOf(paths: Paths, { workspace }: Trusted): string {
  return join(trustDirectory(paths, workspace), 'files');
}

export function projectLayer(additions: Additions): Layer {
  const patches = Object.entries(additions).map(([setting, add]) => treeWith(setting.split('.'), { add }));
  return { kind: 'project', values: patches.reduce(merge, {}), locate: () => PROJECT_FILE };
}
