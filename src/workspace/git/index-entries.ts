import { createHash } from 'node:crypto';
import { Cursor, Damaged, unlessDamaged } from './encoding.ts';
import { expandBitmap } from './index-format.ts';

// Whole entries of an index, read and written. Extensions are caches, which git makes again; none is kept.

export const STAT_BYTES = 40;
export const ENTRIES_START = 12;
export const MODE_OFFSET = 24;
export const EXTENDED = 0x4000;
const [ASSUMED, NAME_LENGTH] = [0x8000, 0xfff];
const [SKIPPED, INTENDED] = [0x4000, 0x2000];
const MAX_ENTRIES = 2_000_000;
export const MAX_NAME_BYTES = 4096;
const MAX_TOTAL_NAME_BYTES = 256 * 1024 ** 2;

export interface Entry {
  /** One character for each byte. */
  path: string;
  /** In octal. */
  mode: string;
  id: string;
  stage: number;
  isSkipped?: boolean;
  isIntended?: boolean;
  isAssumed?: boolean;
  /** What the file looked like when git last found it unchanged. One character for each byte. */
  stat?: string | undefined;
}

/** Undefined if the index is damaged. `read` gives a file beside it, for a split index. */
export function parseEntries(
  bytes: Buffer,
  idBytes: number,
  read: (name: string) => Buffer | undefined,
): Entry[] | undefined {
  return unlessDamaged(() => {
    const { entries, link } = parseFile(bytes, idBytes);
    const checksum = link?.toString('hex', 0, idBytes) ?? '0';
    if (!link || /^0+$/.test(checksum)) return entries;
    const shared = parseFile(read(`sharedindex.${checksum}`) ?? Buffer.alloc(0), idBytes).entries;
    const bitmaps = link.subarray(idBytes);
    const deleted = expandBitmap(bitmaps, shared.length);
    const replaced = expandBitmap(bitmaps.subarray(bitmaps.length && 12 + 8 * bitmaps.readUInt32BE(4)), shared.length);
    let next = 0;
    const kept = shared.flatMap((entry, row) => {
      const current = replaced[row] ? entries[next++] : entry;
      if (!current) throw new Damaged();
      return deleted[row] ? [] : [{ ...current, path: entry.path }];
    });
    return [
      ...new Map([...kept, ...entries.slice(next)].map((entry) => [`${entry.stage}${entry.path}`, entry])).values(),
    ];
  });
}

function parseFile(bytes: Buffer, idBytes: number): { entries: Entry[]; link: Buffer | undefined } {
  const { version, count } = readHeader(bytes);
  const entries: Entry[] = [];
  const cursor = new Cursor(bytes, ENTRIES_START);
  for (let total = 0; entries.length < count; ) {
    const entry = readEntry(cursor, bytes, idBytes, version === 4 ? (entries.at(-1)?.path ?? '') : undefined);
    total += entry.path.length;
    if (total > MAX_TOTAL_NAME_BYTES) throw new Damaged();
    entries.push(entry);
  }
  return { entries, link: readExtensions(cursor, bytes, idBytes) };
}

export function readHeader(bytes: Buffer): { version: number; count: number } {
  const [version, count] = [bytes.readUInt32BE(4), bytes.readUInt32BE(8)];
  if (bytes.toString('latin1', 0, 4) !== 'DIRC' || version < 2 || version > 4 || count > MAX_ENTRIES)
    throw new Damaged();
  return { version, count };
}

/** In version 4, a path is given as a change to the `previous` one. */
export function readEntry(cursor: Cursor, bytes: Buffer, idBytes: number, previous?: string): Entry {
  const start = cursor.at;
  const stat = cursor.text(STAT_BYTES, 'latin1');
  const id = cursor.text(idBytes, 'hex');
  const flags = bytes.readUInt16BE(cursor.at);
  const more = flags & EXTENDED ? bytes.readUInt16BE(cursor.at + 2) : 0;
  cursor.at += flags & EXTENDED ? 4 : 2;
  const kept = previous === undefined ? 0 : previous.length - cursor.varint();
  const length = bytes.indexOf(0, cursor.at) - cursor.at;
  if (kept < 0 || length < 0 || kept + length > MAX_NAME_BYTES) throw new Damaged();
  const path = (previous?.slice(0, kept) ?? '') + cursor.text(length, 'latin1');
  cursor.at = previous === undefined ? start + ((cursor.at - start + 8) & ~7) : cursor.at + 1;
  return {
    path,
    mode: bytes.readUInt32BE(start + MODE_OFFSET).toString(8),
    id,
    stage: (flags >> 12) & 3,
    isSkipped: (more & SKIPPED) !== 0,
    isIntended: (more & INTENDED) !== 0,
    isAssumed: (flags & ASSUMED) !== 0,
    stat,
  };
}

/** Gives the one that makes it a split index. */
export function readExtensions(cursor: Cursor, bytes: Buffer, idBytes: number): Buffer | undefined {
  let link: Buffer | undefined;
  while (cursor.at < bytes.length - idBytes) {
    const signature = cursor.text(4, 'latin1');
    const start = cursor.at + 4;
    cursor.at = start + bytes.readUInt32BE(cursor.at);
    if (signature === 'link') link = bytes.subarray(start, cursor.at);
    else if (!/^([A-Z]|sdir)/.test(signature)) throw new Damaged();
  }
  if (cursor.at !== bytes.length - idBytes) throw new Damaged();
  return link;
}

export function formatEntries(unsorted: Entry[], idBytes: number): Buffer {
  const entries = unsorted.toSorted((a, b) => (a.path === b.path ? a.stage - b.stage : a.path < b.path ? -1 : 1));
  const parts = entries.map((entry) => formatEntry(entry, idBytes));
  return sealIndex(parts, entries.length, entries.some(extendedFlags), idBytes);
}

export function formatEntry(entry: Entry, idBytes: number): Buffer {
  const more = extendedFlags(entry);
  const flags = (entry.isAssumed ? ASSUMED : 0) | (more ? EXTENDED : 0) | (entry.stage << 12);
  const name = STAT_BYTES + idBytes + (more ? 4 : 2);
  const bytes = Buffer.allocUnsafe((name + entry.path.length + 8) & ~7).fill(0);
  bytes.write(entry.stat ?? '', 'latin1');
  bytes.writeUInt32BE(Number.parseInt(entry.mode, 8), MODE_OFFSET);
  bytes.write(entry.id, STAT_BYTES, 'hex');
  bytes.writeUInt16BE(flags | Math.min(entry.path.length, NAME_LENGTH), STAT_BYTES + idBytes);
  if (more) bytes.writeUInt16BE(more, STAT_BYTES + idBytes + 2);
  bytes.write(entry.path, name, 'latin1');
  return bytes;
}

/** Puts the header before formatted entries, and the checksum after them. */
export function sealIndex(parts: Buffer[], count: number, isExtended: boolean, idBytes: number): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(ENTRIES_START), ...parts, Buffer.alloc(idBytes)]);
  const end = bytes.length - idBytes;
  bytes.write('DIRC');
  bytes.writeUInt32BE(isExtended ? 3 : 2, 4);
  bytes.writeUInt32BE(count, 8);
  createHash(idBytes === 20 ? 'sha1' : 'sha256')
    .update(bytes.subarray(0, end))
    .digest()
    .copy(bytes, end);
  return bytes;
}

function extendedFlags({ isSkipped, isIntended }: Entry): number {
  return (isSkipped ? SKIPPED : 0) | (isIntended ? INTENDED : 0);
}

/** When the entry's file was last written, in seconds. */
export function modifiedAt({ stat }: Entry): number {
  return stat ? Buffer.from(stat, 'latin1').readUInt32BE(8) : 0;
}
