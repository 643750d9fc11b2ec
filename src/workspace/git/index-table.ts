import { lineage } from '../../system/names.ts';
import { Cursor, Damaged, unlessDamaged } from './encoding.ts';
import {
  ENTRIES_START,
  type Entry,
  EXTENDED,
  formatEntries,
  formatEntry,
  MAX_NAME_BYTES,
  MODE_OFFSET,
  parseEntries,
  readEntry,
  readExtensions,
  readHeader,
  STAT_BYTES,
  sealIndex,
} from './index-entries.ts';
import { byPath, type Paths } from './index-merge.ts';

const SPARSE_DIRECTORY = 0o40000;

/** An index, kept as its bytes. A large one has a few changed entries, and only those are ever decoded. */
export class IndexTable {
  readonly bytes: Buffer;
  /** Whether it names whole directories. */
  isSparse = false;
  readonly #idBytes: number;
  /** Of each entry, and then where the last one ends. */
  readonly #starts: Uint32Array;
  #isExtended = false;

  static from(entries: Entry[], idBytes: number): IndexTable {
    return new IndexTable(formatEntries(entries, idBytes), idBytes);
  }

  /** Undefined if it is damaged. `read` gives a file beside it, for a split index. */
  static parse(bytes: Buffer, idBytes: number, read: (name: string) => Buffer | undefined): IndexTable | undefined {
    const table = unlessDamaged(() => new IndexTable(bytes, idBytes));
    if (table) return table;
    const entries = parseEntries(bytes, idBytes, read);
    return entries && IndexTable.from(entries, idBytes);
  }

  /** Takes only a sorted index that is whole, with each path spelt out. */
  private constructor(bytes: Buffer, idBytes: number) {
    const { version, count } = readHeader(bytes);
    if (version === 4) throw new Damaged();
    this.bytes = bytes;
    this.#idBytes = idBytes;
    this.#starts = new Uint32Array(count + 1).fill(ENTRIES_START);
    for (let row = 0; row < count; row++) {
      const [start, name] = [this.#start(row), this.#name(row)];
      let end = name;
      while (bytes[end]) end++;
      if (end - name > MAX_NAME_BYTES) throw new Damaged();
      this.#starts[row + 1] = start + ((end - start + 8) & ~7);
      this.#isExtended ||= name - start > STAT_BYTES + idBytes + 2;
      this.isSparse ||= bytes.readUInt32BE(start + MODE_OFFSET) === SPARSE_DIRECTORY;
      if (row > 0 && this.#order(row - 1, this, row) > 0) throw new Damaged();
    }
    if (readExtensions(new Cursor(bytes, this.#start(count)), bytes, idBytes)) throw new Damaged();
  }

  get size(): number {
    return this.#starts.length - 1;
  }

  get entries(): Entry[] {
    return this.#decode(0, this.size);
  }

  /** The paths whose entries differ in more than what they say of the files' times and sizes. */
  differences(other: IndexTable): string[] {
    const paths: string[] = [];
    for (let [row, theirs] = [0, 0]; row < this.size || theirs < other.size; ) {
      const order = row === this.size ? 1 : theirs === other.size ? -1 : this.#order(row, other, theirs);
      if (order > 0) paths.push(other.#path(theirs));
      else if (order < 0 || !this.#isSame(row, other, theirs)) paths.push(this.#path(row));
      if (order <= 0) row++;
      if (order >= 0) theirs++;
    }
    return paths;
  }

  /** The entries for these paths, and those that could clash with one: above it, or below. */
  around(paths: ReadonlySet<string>): Paths {
    const rows = new Set<number>();
    const add = (from: string, to: string) => {
      for (let [row, end] = [this.#find(from), this.#find(to)]; row < end; row++) rows.add(row);
    };
    const steps = new Set([...paths].flatMap((path) => [path, ...lineage(path)]));
    // With very many, one pass is quicker than a search for each.
    if (paths.size > this.size / 16) {
      const isNear = ({ path }: Entry) => steps.has(path) || lineage(path).some((above) => paths.has(above));
      return byPath(this.entries.filter(isNear));
    }
    for (const step of steps) add(step, `${step}\0`);
    for (const path of paths) add(`${path}/`, `${path}0`);
    return byPath([...rows].sort((a, b) => a - b).flatMap((row) => this.#decode(row, row + 1)));
  }

  /** No entries means a removal. */
  with(changes: Paths): IndexTable {
    const parts: Buffer[] = [];
    let [row, count, isExtended] = [0, this.size, this.#isExtended];
    for (const path of [...changes.keys()].sort()) {
      const [from, to] = [this.#find(path), this.#find(`${path}\0`)];
      const entries = changes.get(path)?.toSorted((a, b) => a.stage - b.stage) ?? [];
      parts.push(this.bytes.subarray(this.#start(row), this.#start(from)));
      for (const entry of entries) parts.push(formatEntry(entry, this.#idBytes));
      isExtended ||= entries.some(({ isSkipped, isIntended }) => isSkipped || isIntended);
      count += entries.length - (to - from);
      row = to;
    }
    parts.push(this.bytes.subarray(this.#start(row), this.#start(this.size)));
    return new IndexTable(sealIndex(parts, count, isExtended, this.#idBytes), this.#idBytes);
  }

  #start(row: number): number {
    return this.#starts[row] ?? 0;
  }

  #name(row: number): number {
    const flags = this.#start(row) + STAT_BYTES + this.#idBytes;
    return flags + (this.bytes.readUInt16BE(flags) & EXTENDED ? 4 : 2);
  }

  #path(row: number): string {
    const name = this.#name(row);
    return this.bytes.toString('latin1', name, this.bytes.indexOf(0, name));
  }

  #decode(from: number, to: number): Entry[] {
    const cursor = new Cursor(this.bytes, this.#start(from));
    return Array.from({ length: to - from }, () => readEntry(cursor, this.bytes, this.#idBytes));
  }

  /** The first row whose path does not sort before this one. */
  #find(path: string): number {
    let [low, high] = [0, this.size];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#path(middle) < path) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #order(row: number, other: IndexTable, theirs: number): number {
    const [ours, others] = [this.bytes, other.bytes];
    let at = this.#name(row);
    let there = other.#name(theirs);
    for (; ours[at] && ours[at] === others[there]; at++) there++;
    return (ours[at] ?? 0) - (others[there] ?? 0);
  }

  /** In mode, id and flags. */
  #isSame(row: number, other: IndexTable, theirs: number): boolean {
    const start = this.#start(row);
    const [shift, end] = [other.#start(theirs) - start, this.#name(row)];
    const mode = start + MODE_OFFSET;
    if (this.bytes.readUInt32BE(mode) !== other.bytes.readUInt32BE(mode + shift)) return false;
    for (let at = start + STAT_BYTES; at < end; at++) if (this.bytes[at] !== other.bytes[at + shift]) return false;
    return true;
  }
}
