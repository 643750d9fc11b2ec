import { join } from 'node:path';
import * as z from 'zod';
import type { Paths } from '../../config/paths.ts';
import { readReplaceable, writeStored } from '../../system/files.ts';

/* What this state directory has put in a registry. Without a note of it, a launch goes by an image's tag. */

const MOST_KEPT = 100;

const pushSchema = z.object({
  name: z.string(),
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  /** Those of the agents' store that the image has. */
  entries: z.array(z.string()),
});
const pushesSchema = z.object({ version: z.literal(1), pushes: z.array(pushSchema) });

export type Push = z.infer<typeof pushSchema>;

export function lastPush(paths: Paths, name: string): Push | undefined {
  return read(paths).find((push) => push.name === name);
}

/** The caller holds the lock. */
export function notePush(paths: Paths, push: Push): void {
  const pushes = [push, ...read(paths).filter(({ name }) => name !== push.name)].slice(0, MOST_KEPT);
  const stored: z.infer<typeof pushesSchema> = { version: 1, pushes };
  writeStored(fileOf(paths), stored);
}

function read(paths: Paths): Push[] {
  return readReplaceable(fileOf(paths), pushesSchema)?.pushes ?? [];
}

function fileOf(paths: Paths): string {
  return join(paths.state, 'pushes.json');
}
