import type { Difference } from './compare.ts';
import type { Entry } from './format.ts';
import { ifIntact } from './objects.ts';
import { type Contents, readText } from './text.ts';

/* Pairs deleted files with added ones: first those with the same content, then texts that are at least half alike. */

const MIN_LIKENESS = 0.5;
/** How much text is read to find similar files, the smallest first. */
const MAX_COMPARED_BYTES = 64 << 20;
/** A line that more deleted files have, such as a licence's, says nothing of where a file came from. */
const MAX_OWNERS = 16;
/** How many deleted files an added one is compared with, for each kind of clue. */
const MAX_CANDIDATES = 4;
/** Long lines are compared in pieces, as in git. */
const PIECE_BYTES = 64;
const PIECE_HASH_BITS = 23;

export interface Rename {
  from: File;
  to: File;
}

interface File {
  path: string;
  entry: Entry;
}

interface Profile extends File {
  /** How many of its bytes are in pieces with each hash. */
  pieces: Map<number, number>;
  size: number;
}

export function findRenames(objects: Contents, differences: Difference[]): Rename[] {
  const deleted = new Set<File>();
  const added = new Set<File>();
  for (const { path, before, after } of differences) {
    if (!after && before && 'content' in before) deleted.add({ path, entry: before });
    if (!before && after && 'content' in after) added.add({ path, entry: after });
  }
  // Among copies, the names tell which went where. Empty files have nothing else in common.
  const exact = [
    (file: File) => `${contentKey(file)} ${tailOf(file, 2)}`,
    (file: File) => `${contentKey(file)} ${tailOf(file, 1)}`,
    (file: File) => (file.entry.size > 0 ? contentKey(file) : file.path),
  ].flatMap((keyOf) => takeEqual(deleted, added, keyOf));
  return deleted.size > 0 && added.size > 0 ? [...exact, ...pairSimilar(objects, deleted, added)] : exact;
}

function contentKey({ entry }: File): string {
  return `${entry.kind} ${entry.content}`;
}

function tailOf({ path }: File, names: number): string {
  return path.split('/').slice(-names).join('/');
}

/** Pairs files with the same key, in order, and removes them from both sets. */
function takeEqual(deleted: Set<File>, added: Set<File>, keyOf: (file: File) => string): Rename[] {
  const waiting = indexBy([...deleted].reverse(), (file) => [keyOf(file)]);
  return [...added].flatMap((to) => {
    const from = waiting.get(keyOf(to))?.pop();
    if (!from) return [];
    deleted.delete(from);
    added.delete(to);
    return { from, to };
  });
}

function pairSimilar(objects: Contents, deleted: Set<File>, added: Set<File>): Rename[] {
  const profiles = readProfiles(objects, [...deleted, ...added]);
  const sources = [...deleted].flatMap((file) => profiles.get(file) ?? []);
  const targets = [...added].flatMap((file) => profiles.get(file) ?? []);
  const owners = indexBy(sources, ({ pieces }) => pieces.keys());
  const namesakes = indexBy(sources, (file) => [tailOf(file, 2), tailOf(file, 1)]);
  const pairs = targets.flatMap((to) => {
    const named = [2, 1].flatMap((names) => namesakes.get(tailOf(to, names))?.slice(0, MAX_CANDIDATES) ?? []);
    const candidates = new Set([...named, ...likeliestSources(to, owners)]);
    return [...candidates].map((from) => ({ from, to, likeness: likenessOf(from, to) }));
  });
  const taken = new Set<File>();
  return pairs
    .filter(({ likeness }) => likeness >= MIN_LIKENESS)
    .sort((one, other) => other.likeness - one.likeness)
    .filter(({ from, to }) => !taken.has(from) && !taken.has(to) && taken.add(from).add(to));
}

function readProfiles(objects: Contents, files: File[]): Map<File, Profile> {
  const profiles = new Map<File, Profile>();
  let room = MAX_COMPARED_BYTES;
  for (const file of files.toSorted((one, other) => one.entry.size - other.entry.size)) {
    const { kind, size } = file.entry;
    if (size > room) break;
    // A damaged copy must not keep an undo from restoring the rest.
    const text = kind === 'file' && ifIntact(() => readText(objects, file.entry));
    if (typeof text !== 'object' || text.bytes.length === 0) continue;
    room -= size;
    profiles.set(file, { ...file, pieces: piecesOf(text.bytes), size: text.bytes.length });
  }
  return profiles;
}

/** Hashes with FNV-1a, leaving out carriage returns, so that new line ends do not hide a rename. */
function piecesOf(bytes: Buffer): Profile['pieces'] {
  const pieces = new Map<number, number>();
  for (let at = 0, start = 0, hash = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    if (byte !== 0x0d) hash = Math.imul(hash ^ byte, 0x01000193);
    const length = at + 1 - start;
    if (byte !== 0x0a && length < PIECE_BYTES && at < bytes.length - 1) continue;
    const key = hash & ((1 << PIECE_HASH_BITS) - 1);
    pieces.set(key, (pieces.get(key) ?? 0) + length);
    [start, hash] = [at + 1, 0];
  }
  return pieces;
}

function likeliestSources({ pieces }: Profile, owners: Map<number, Profile[]>): Profile[] {
  const votes = new Map<Profile, number>();
  for (const [piece, bytes] of pieces) {
    const sources = owners.get(piece) ?? [];
    if (sources.length <= MAX_OWNERS) for (const source of sources) votes.set(source, (votes.get(source) ?? 0) + bytes);
  }
  const ranked = [...votes].sort(([, one], [, other]) => other - one);
  return ranked.slice(0, MAX_CANDIDATES).map(([source]) => source);
}

/** The share of the larger file that both have. */
function likenessOf(from: Profile, to: Profile): number {
  let shared = 0;
  for (const [piece, bytes] of to.pieces) shared += Math.min(bytes, from.pieces.get(piece) ?? 0);
  return shared / Math.max(from.size, to.size);
}

function indexBy<Key, Value>(values: Value[], keysOf: (value: Value) => Iterable<Key>): Map<Key, Value[]> {
  const index = new Map<Key, Value[]>();
  for (const value of values) {
    for (const key of keysOf(value)) {
      const known = index.get(key);
      if (known) known.push(value);
      else index.set(key, [value]);
    }
  }
  return index;
}
