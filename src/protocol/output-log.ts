/**
 * A run's output, in files named `output-START.v1`. START counts all the bytes that came before, kept or not, so a
 * file that does not start where the last one ended shows a gap. A file is a row of records: the stream's descriptor
 * (1 byte), a length (2 bytes, big-endian), and that many bytes.
 */
import { closeSync, fstatSync, ftruncateSync, mkdirSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { ifPresent, namesIn } from '../system/files.ts';

/** At least this much of the latest output is kept, and at most twice as much. */
export const KEPT_OUTPUT_BYTES = 16 * 2 ** 20;

const SEGMENT_BYTES = KEPT_OUTPUT_BYTES / 4;
/** Each gap starts a file, and a disk may fill again and again. */
const MOST_SEGMENTS = 256;
const HEADER_BYTES = 3;
const RECORD_BYTES = 0xffff;
const POLL_MS = 50;
const TAIL_BYTES = 16 * 2 ** 10;

export type OutputStream = 'stdout' | 'stderr';
export type Output = { stream: OutputStream; bytes: Buffer };

interface Segment {
  start: number;
  outputBytes: number;
  fileBytes: number;
}

/** The one writer of a directory. It never throws: what cannot be written is dropped. */
export class OutputLog {
  readonly #directory: string;
  readonly #segments: Segment[] = [];
  #open: { fd: number; segment: Segment } | undefined;
  #position = 0;
  #isClosed = false;

  constructor(directory: string) {
    this.#directory = directory;
    attempt(() => mkdirSync(directory, { recursive: true, mode: 0o700 }));
    this.#rotate();
  }

  append(stream: OutputStream, bytes: Buffer): void {
    if (this.#isClosed) return;
    for (let at = 0; at < bytes.length; at += RECORD_BYTES) {
      const part = bytes.subarray(at, at + RECORD_BYTES);
      if (!this.#open || this.#open.segment.outputBytes >= SEGMENT_BYTES) this.#rotate();
      const isWritten = this.#write(stream, part);
      this.#position += part.length;
      // An empty file seldom needs room, and its name tells of the gap.
      if (!isWritten) this.#rotate();
    }
  }

  close(): void {
    if (!this.#open && !this.#isClosed) this.#rotate();
    this.#closeFile();
    this.#isClosed = true;
  }

  #write(stream: OutputStream, bytes: Buffer): boolean {
    if (!this.#open) return false;
    const { fd, segment } = this.#open;
    const header = Buffer.of(stream === 'stdout' ? 1 : 2, bytes.length >> 8, bytes.length & 0xff);
    if (!attempt(() => writeFileSync(fd, Buffer.concat([header, bytes])))) {
      // A torn record tells of the loss even if no further file can be made.
      attempt(() => ftruncateSync(fd, segment.fileBytes + 1));
      return false;
    }
    segment.outputBytes += bytes.length;
    segment.fileBytes += HEADER_BYTES + bytes.length;
    return true;
  }

  #rotate(): void {
    this.#closeFile();
    const segment = { start: this.#position, outputBytes: 0, fileBytes: 0 };
    attempt(() => {
      this.#open = { fd: openSync(pathOf(this.#directory, segment.start), 'wx', 0o600), segment };
      if (this.#segments.at(-1)?.outputBytes === 0) this.#remove(-1);
      this.#segments.push(segment);
    });
    const afterOldest = () => this.#segments.slice(1).reduce((sum, { outputBytes }) => sum + outputBytes, 0);
    while (afterOldest() >= KEPT_OUTPUT_BYTES || this.#segments.length > MOST_SEGMENTS) this.#remove(0);
  }

  #remove(index: number): void {
    for (const { start } of this.#segments.splice(index, 1)) attempt(() => rmSync(pathOf(this.#directory, start)));
  }

  #closeFile(): void {
    const open = this.#open;
    this.#open = undefined;
    if (open) attempt(() => closeSync(open.fd));
  }
}

export interface Following {
  isOver(): boolean;
  /** An abort ends the reading quietly. */
  signal?: AbortSignal | undefined;
  /** In place of polling, for a reader that hears of each write. */
  wait?(): Promise<unknown>;
}

/** What has been kept so far. With `follow`, also what comes until it is over. `upTo` counts all output before a gap's end. */
export async function* readOutput(
  directory: string,
  follow?: Following,
): AsyncGenerator<Output | { skipped: true; upTo: number }> {
  // Or a fast writer would keep a reader that does not follow going for ever.
  const lastStart = follow ? Number.POSITIVE_INFINITY : (startsIn(directory).at(-1) ?? -1);
  let reader: SegmentReader | undefined;
  let [start, position] = [-1, 0];
  let [isAfterGap, hasWaited] = [false, false];
  /** How much was read of a log that has since been written anew. */
  let seen = 0;
  try {
    while (!follow?.signal?.aborted) {
      // Both are asked before reading, so that nothing written in between is missed.
      const isOver = follow?.isOver() ?? true;
      const next = startsIn(directory).find((each) => each > start);
      for (let records = reader?.read(); records?.length; records = reader?.read()) {
        for (const record of records) {
          if (follow?.signal?.aborted) return;
          const bytes = record.bytes.subarray(Math.max(0, seen - position));
          position += record.bytes.length;
          [isAfterGap, hasWaited] = [false, false];
          if (bytes.length > 0) yield { ...record, bytes };
        }
        await setImmediate();
      }

      if (follow && reader?.isRemoved && startsIn(directory)[0] === 0 && (start === 0 || next === undefined)) {
        reader.close();
        [reader, seen, start, position] = [undefined, Math.max(seen, position), -1, 0];
      } else if (next !== undefined && start < lastStart) {
        const fd = ifPresent(() => openSync(pathOf(directory, next), 'r'));
        reader?.close();
        reader = fd === undefined ? undefined : new SegmentReader(fd);
        const isGap = next !== position && next > seen;
        [start, position] = [next, next];
        if (isGap && (!isAfterGap || follow?.wait)) yield { skipped: true, upTo: position };
        isAfterGap ||= isGap;
      } else if (!isOver || (reader?.isTorn && !hasWaited)) {
        // A record that looks torn may just be on its way.
        hasWaited = isOver;
        await (follow?.wait?.() ?? setTimeout(POLL_MS));
      } else {
        if (reader?.isTorn && !isAfterGap) yield { skipped: true, upTo: position };
        return;
      }
    }
  } finally {
    reader?.close();
  }
}

/** For a log that is to be written anew from its start. Whoever follows it goes on where they were. */
export function removeOutput(directory: string): void {
  for (const start of startsIn(directory)) rmSync(pathOf(directory, start), { force: true });
}

/** The end of a run's output, for a reader that looks again and again. It reads each byte once, and keeps no file open. */
export class OutputTail {
  readonly #directory: string;
  #place = { start: -1, offset: 0 };
  #tail: Buffer = Buffer.alloc(0);

  constructor(directory: string) {
    this.#directory = directory;
  }

  readIfGrown(): Buffer | undefined {
    const before = this.#tail;
    // The last file may only just have been begun.
    for (const start of startsIn(this.#directory).slice(-2)) {
      const fd = start < this.#place.start ? undefined : ifPresent(() => openSync(pathOf(this.#directory, start), 'r'));
      if (fd === undefined) continue;
      const offset = start === this.#place.start ? this.#place.offset : 0;
      if (fstatSync(fd).size <= offset) {
        closeSync(fd);
        continue;
      }
      const reader = new SegmentReader(fd, offset);
      try {
        for (let records = reader.read(); records.length > 0; records = reader.read()) {
          const latest = records.slice(-TAIL_BYTES).map(({ bytes }) => bytes);
          this.#tail = Buffer.from(Buffer.concat([this.#tail, ...latest]).subarray(-TAIL_BYTES));
        }
        this.#place = { start, offset: reader.offset };
      } finally {
        reader.close();
      }
    }
    return this.#tail === before ? undefined : this.#tail;
  }
}

class SegmentReader {
  readonly #fd: number;
  readonly #buffer = Buffer.alloc(4 * RECORD_BYTES);
  #offset: number;
  /** The last read found bytes that are no whole record. */
  isTorn = false;

  constructor(fd: number, offset = 0) {
    this.#fd = fd;
    this.#offset = offset;
  }

  get offset(): number {
    return this.#offset;
  }

  get isRemoved(): boolean {
    return fstatSync(this.#fd).nlink === 0;
  }

  /** The next few whole records. */
  read(): Output[] {
    let rest = this.#buffer.subarray(0, readSync(this.#fd, this.#buffer, { position: this.#offset }));
    const records: Output[] = [];
    while (rest.length > HEADER_BYTES && (rest[0] === 1 || rest[0] === 2)) {
      const end = HEADER_BYTES + rest.readUInt16BE(1);
      if (end > rest.length) break;
      const bytes = Buffer.from(rest.subarray(HEADER_BYTES, end));
      records.push({ stream: rest[0] === 1 ? 'stdout' : 'stderr', bytes });
      rest = rest.subarray(end);
      this.#offset += end;
    }
    this.isTorn = rest.length > 0;
    return records;
  }

  close(): void {
    closeSync(this.#fd);
  }
}

function pathOf(directory: string, start: number): string {
  return join(directory, `output-${start}.v1`);
}

function startsIn(directory: string): number[] {
  return namesIn(directory)
    .flatMap((name) => /^output-(\d+)\.v1$/.exec(name)?.[1] ?? [])
    .map(Number)
    .sort((a, b) => a - b);
}

function attempt(operation: () => unknown): boolean {
  try {
    operation();
    return true;
  } catch {
    return false;
  }
}
