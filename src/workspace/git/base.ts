import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import * as z from 'zod';
import { readReplaceable, writeAtomic } from '../../system/files.ts';

const pairs = <T>(value: z.ZodType<T>) => z.array(z.tuple([z.string(), value])).transform((list) => new Map(list));

const waitingSchema = z.object({
  what: z.string(),
  /** Absolute. */
  path: z.string(),
  /** From the top of the checkout, with one character for each byte. */
  name: z.string(),
  mode: z.string(),
  id: z.string(),
  /** The blob that the user has there. */
  before: z.string().optional(),
});

const baseSchema = z.object({
  version: z.literal(1),
  refs: pairs(z.string()),
  /** Oldest first. */
  stash: z.array(z.string()),
  /** By the file, the user's settings as they last went in. */
  settings: pairs(pairs(z.array(z.string()))),
  /** The text or the digest of each other file that is carried. */
  files: pairs(z.string()),
  /** The root of each checkout that is carried, and the empty string for one that only has a stub. */
  entries: pairs(z.string()),
  /** The files that the user's settings came from, each with its stamp. */
  sources: pairs(z.string()),
  heldBySettings: z.array(z.string()),
  waiting: z.array(waitingSchema),
  /** What the last round had to say, which is not said again. */
  said: z.array(z.string()),
});

/** What the two sides of one repository last agreed on. Without it, the user's side wins and nothing is deleted. */
export type Base = z.infer<typeof baseSchema>;
export type Withheld = z.infer<typeof waitingSchema>;

export function emptyBase(): Base {
  const maps = { refs: new Map(), settings: new Map(), files: new Map(), entries: new Map(), sources: new Map() };
  return { version: 1, ...maps, stash: [], heldBySettings: [], waiting: [], said: [] };
}

export function readBase(directory: string): Base | undefined {
  return readReplaceable(`${directory}/base.json`, baseSchema);
}

export function textOfBase(base: Base): string {
  return JSON.stringify(base, (_, value) => (value instanceof Map ? [...value] : value));
}

export function writeBase(directory: string, base: Base): void {
  const path = `${directory}/base.json`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeAtomic(path, textOfBase(base));
}

export function setOrDelete<T>(map: Map<string, T>, key: string, value: T | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}
