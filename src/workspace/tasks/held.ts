import { rmSync } from 'node:fs';
import * as z from 'zod';
import { readStored, writeStored } from '../../system/files.ts';
import type { Files } from './files.ts';
import { editSchema } from './progress.ts';
import type { TaskStore } from './store.ts';
import { type Edit, isSameFile } from './trees.ts';

/* Changes to held files that have been applied, and wait for `lea accept`. They outlast their tasks. */

const heldSchema = editSchema.extend({ task: z.string(), time: z.string() });
const fileSchema = z.object({ version: z.literal(1), edits: z.array(heldSchema) });

/** Of several at one path, each builds on the one before. */
export type HeldEdit = z.infer<typeof heldSchema>;

export function readHeld(store: TaskStore): HeldEdit[] {
  return readStored(store.held, fileSchema, 'Delete it. The tasks that are left still have their files.')?.edits ?? [];
}

export function writeHeld(store: TaskStore, edits: HeldEdit[]): void {
  const file = { version: 1, edits };
  if (edits.length > 0) writeStored(store.held, file, { durable: true });
  else rmSync(store.held, { force: true });
}

/** One for each path, from what the checkout had to what it is to have. */
export function joinHeld(edits: HeldEdit[]): HeldEdit[] {
  const joined = new Map<string, HeldEdit>();
  for (const edit of edits) joined.set(edit.path, { ...edit, before: (joined.get(edit.path) ?? edit).before });
  return [...joined.values()].filter(({ before, after }) => !isSameFile(before, after));
}

/** The checkout as it would be with these. */
export function withHeld(files: Files, held: Edit[]): Pick<Files, 'at' | 'below'> {
  const versions = new Map(held.map(({ path, after }) => [path, after]));
  return {
    at: (path) => (versions.has(path) ? versions.get(path) : files.at(path)),
    below: (path) => files.below(path),
  };
}
