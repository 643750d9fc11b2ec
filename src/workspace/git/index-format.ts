import { Cursor, Damaged, unlessDamaged } from './encoding.ts';

// The bytes of one index file: see gitformat-index(5). Like git, this checks the structure and not the checksum.

const HEADER_BYTES = 12;
const STAT_BYTES = 40;
/** SHA-1 and SHA-256. The index does not say which it uses, but only one of them fits. */
const HASH_BYTES = [20, 32];
const EXTENDED = 0x4000;
/** The field holds this value for any longer name. */
const NAME_LENGTH = 0xfff;
const MAX_NAME_BYTES = 32 * 1024;
/** In version 4, a small file can spell a great deal. */
const MAX_TOTAL_NAME_BYTES = 512 * 1024 ** 2;

export interface IndexFile {
  names: Names;
  checksum: string;
  isSparse: boolean;
  /** Of a split index: the checksum of the shared one, and a bitmap of the entries there that no longer count. */
  shared?: { checksum: string; deletions: Buffer };
}

export function parseIndex(bytes: Buffer): IndexFile | undefined {
  for (const hashBytes of HASH_BYTES) {
    const file = unlessDamaged(() => parseWith(bytes, hashBytes));
    if (file) return file;
  }
  return undefined;
}

function parseWith(bytes: Buffer, hashBytes: number): IndexFile {
  const version = bytes.readUInt32BE(4);
  const count = bytes.readUInt32BE(8);
  const end = bytes.length - hashBytes;
  if (bytes.toString('latin1', 0, 4) !== 'DIRC' || version < 2 || version > 4) throw new Damaged();
  if (count * (STAT_BYTES + hashBytes) > end) throw new Damaged();
  const names = new Names(bytes, count);
  const file: IndexFile = { names, checksum: bytes.toString('hex', end), isSparse: false };
  let at = names.locate(STAT_BYTES + hashBytes, version === 4);
  while (at < end) {
    const signature = bytes.toString('latin1', at, at + 4);
    const start = at + 8;
    at = start + bytes.readUInt32BE(at + 4);
    if (signature === 'sdir') file.isSparse = true;
    else if (signature === 'link') file.shared = parseLink(bytes.subarray(start, at), hashBytes);
    // Only an extension that starts with a capital may be passed over.
    else if (!/^[A-Z]/.test(signature)) throw new Damaged();
  }
  if (at !== end) throw new Damaged();
  // An entry without a name replaces one in the shared index, and comes first.
  if (!file.shared && count > 0 && names.at(0) === '') throw new Damaged();
  return file;
}

function parseLink(link: Buffer, hashBytes: number): IndexFile['shared'] {
  if (link.length < hashBytes) throw new Damaged();
  const checksum = link.toString('hex', 0, hashBytes);
  return /^0+$/.test(checksum) ? undefined : { checksum, deletions: link.subarray(hashBytes) };
}

/** One byte for each of `count` bits, from git's run-length form of a bitmap (EWAH). */
export function expandBitmap(bitmap: Buffer, count: number): Uint8Array {
  const bits = new Uint8Array(count);
  const set = (from: number, to: number) => {
    if (to > count) throw new Damaged();
    bits.fill(1, from, to);
  };
  const end = bitmap.length === 0 ? 0 : 8 + 8 * bitmap.readUInt32BE(4);
  let [position, literals] = [0, 0];
  for (let at = 8; at < end; at += 8) {
    const [high, low] = [bitmap.readUInt32BE(at), bitmap.readUInt32BE(at + 4)];
    if (literals > 0) {
      for (let bit = 0; bit < 64; bit++, position++) {
        if (((bit < 32 ? low : high) >>> (bit % 32)) & 1) set(position, position + 1);
      }
      literals--;
    } else {
      // From the lowest bit: the value of a run, 32 bits for its length in words, and how many plain words follow.
      const run = 64 * ((high & 1) * 2 ** 31 + (low >>> 1));
      if (low & 1) set(position, position + run);
      position += run;
      literals = high >>> 1;
    }
  }
  if (literals > 0) throw new Damaged();
  return bits;
}

/** The sorted names of the entries, one character for each byte. A name is only spelled out when it is looked at. */
export class Names {
  readonly count: number;
  readonly #bytes: Buffer;
  readonly #starts: Int32Array;
  readonly #lengths: Uint16Array;
  /** In version 4, a name keeps some bytes of the name before it, and the file has only the rest. */
  readonly #kept: Uint16Array;
  /** The nearest earlier entry that keeps fewer, and so spells the last of the kept bytes. */
  readonly #sources: Int32Array;
  /** Searches pass through the same rows again and again. */
  readonly #passed = new Map<number, string>();

  constructor(bytes: Buffer, count: number) {
    this.count = count;
    this.#bytes = bytes;
    this.#starts = new Int32Array(count);
    this.#lengths = new Uint16Array(count);
    this.#kept = new Uint16Array(count);
    this.#sources = new Int32Array(count);
  }

  /** Finds every name, and gives the end of the entries. This runs before it is compiled, so it avoids calls. */
  locate(flagsOffset: number, isCompressed: boolean): number {
    const [bytes, starts, lengths, kept, sources] = [
      this.#bytes,
      this.#starts,
      this.#lengths,
      this.#kept,
      this.#sources,
    ];
    let [entry, length, total] = [HEADER_BYTES, 0, 0];
    for (let row = 0, count = this.count; row < count; row++) {
      let at = entry + flagsOffset;
      const flags = ((bytes[at] ?? 0) << 8) | (bytes[at + 1] ?? 0);
      at += flags & EXTENDED ? 4 : 2;
      let keep = 0;
      if (isCompressed) {
        let dropped = bytes[at++] ?? 0;
        if (dropped >= 0x80) {
          const cursor = new Cursor(bytes, at - 1);
          dropped = cursor.varint();
          at = cursor.at;
        }
        keep = length - dropped;
        let source = keep > 0 ? row - 1 : -1;
        while (source > 0 && (kept[source] ?? 0) >= keep) source = sources[source] ?? 0;
        kept[row] = keep;
        sources[row] = source;
      }
      length = flags & NAME_LENGTH;
      if (length === NAME_LENGTH) length = keep + bytes.indexOf(0, at) - at;
      const end = at + length - keep;
      if (keep < 0 || end < at || bytes[end] !== 0 || length > MAX_NAME_BYTES) throw new Damaged();
      starts[row] = at;
      lengths[row] = length;
      total += length;
      entry = isCompressed ? end + 1 : entry + ((end - entry + 8) & ~7);
    }
    if (total > MAX_TOTAL_NAME_BYTES) throw new Damaged();
    return entry;
  }

  at(row: number): string {
    let name = '';
    for (let from = row, missing = this.#lengths[row] ?? 0; missing > 0; from = this.#sources[from] ?? 0) {
      const start = this.#starts[from] ?? 0;
      const keep = this.#kept[from] ?? 0;
      name = this.#bytes.toString('latin1', start, start + missing - keep) + name;
      missing = keep;
    }
    return name;
  }

  /** The first row whose name is not before `name`. */
  seek(name: string): number {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const passed = this.#passed.get(middle) ?? this.at(middle);
      this.#passed.set(middle, passed);
      if (passed < name) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
