import type { Tree } from './format.ts';
import { ifIntact, type Objects } from './objects.ts';

// A scan takes unchanged files from the last snapshot unread, so damage to their copies would pass to every later one.

const SAMPLED_FILES = 200;
/** No sample of a large tree finds one bad copy, and a small one finds wide damage as well. */
const SAMPLED_OF_LARGE = 20;
const HASHED_BYTES = 2 << 20;

/** Checks a sample that starts anywhere, which is all of a small tree. With `everyFile`, at least each copy's size. */
export function looksSound(objects: Objects, { folders }: Tree, everyFile: boolean): boolean {
  const start = Math.floor(Math.random() * folders.length);
  const sampled = folders.length > 5 * SAMPLED_FILES ? SAMPLED_OF_LARGE : SAMPLED_FILES;
  let files = everyFile ? Number.POSITIVE_INFINITY : sampled;
  let bytes = HASHED_BYTES;
  for (const { listing } of [...folders.slice(start), ...folders.slice(0, start)]) {
    const entries = ifIntact(() => objects.entries(listing));
    if (!entries || files-- <= 0) return entries !== undefined;
    // One without a stamp is read again anyway.
    for (const { content, size } of entries.filter(({ stamp }) => stamp !== undefined)) {
      if (files-- <= 0) return true;
      const isHashed = size <= bytes;
      if (isHashed) bytes -= size;
      if (!(isHashed ? objects.isIntact(content) : objects.hasSize(content, size))) return false;
    }
  }
  return true;
}
