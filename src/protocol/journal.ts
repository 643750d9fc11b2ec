import { closeSync, fstatSync, ftruncateSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { namesIn, readReplaceable, writeAtomic, writeStored } from '../system/files.ts';
import { chainLine, type Head, headSchema, linkOf, ORIGIN, oldestSegment } from './chain.ts';
import { type JournalName, type LogEvent, parseEvent } from './events.ts';
import { linesBefore } from './lines.ts';

export interface JournalBounds {
  segmentBytes: number;
  segments: number;
}

const MIB = 1024 * 1024;
const LARGE: JournalBounds = { segmentBytes: 16 * MIB, segments: 32 };
const SMALL: JournalBounds = { segmentBytes: 4 * MIB, segments: 8 };
const HEAD_BYTES = 512;
/** Lines that come within this time share one write of the head, which may be behind them as it may after a crash. */
const HEAD_DELAY_MS = 20;

const setbackSchema = z.object({ version: z.literal(1), from: z.number() });

export function segmentPath(directory: string, name: JournalName, segment: number): string {
  return join(directory, `${name}-${String(segment).padStart(6, '0')}.jsonl`);
}

export function headPath(directory: string, name: JournalName): string {
  return join(directory, `${name}.head`);
}

/** Oldest first. */
export function listSegments(directory: string, name: JournalName): number[] {
  const pattern = new RegExp(`^${name}-(\\d+)\\.jsonl$`);
  return namesIn(directory)
    .flatMap((file) => pattern.exec(file)?.[1] ?? [])
    .map(Number)
    .sort((a, b) => a - b);
}

export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** The latest time from which the clock was set back within a segment, or 0. Lines that are later still are in order. */
export function setBackFrom(segment: string): number {
  return readReplaceable(setbackPath(segment), setbackSchema)?.from ?? 0;
}

function setbackPath(segment: string): string {
  return segment.replace(/jsonl$/, 'setback');
}

interface Open {
  fd: number;
  size: number;
  headFd: number;
  head: Head;
  headDue?: NodeJS.Timeout | undefined;
  /** Of its last line. */
  time: number;
}

/** Appends hash-chained JSON lines to numbered files and drops the oldest. It has one writer at a time. */
export class Journal {
  readonly #directory: string;
  readonly #name: JournalName;
  readonly #bounds: JournalBounds;
  readonly #headPath: string;
  #file: Open | undefined;

  constructor(directory: string, name: JournalName, options: Partial<JournalBounds> & { heads?: string } = {}) {
    this.#directory = directory;
    this.#name = name;
    this.#bounds = { ...(name.endsWith('commands') ? SMALL : LARGE), ...options };
    this.#headPath = headPath(options.heads ?? directory, name);
  }

  /** Makes the journal's files, so that their absence means something even before the first event. */
  open(): void {
    this.#file ??= this.#open();
  }

  append(event: LogEvent): void {
    if (this.#file && this.#file.size >= this.#bounds.segmentBytes) this.close();
    this.#file ??= this.#open();
    const file = this.#file;
    const { text, seq, hash } = chainLine(event, file.head);
    const line = Buffer.from(text);
    const time = Date.parse(event.time);
    try {
      if (time < file.time) this.#noteSetback(file);
      const written = writeSync(file.fd, line);
      if (written < line.length) {
        // Half a line would end the segment, and enough of those would push the whole history out.
        ftruncateSync(file.fd, fstatSync(file.fd).size - written);
        throw new Error('the disk is full');
      }
      file.size += line.length;
      file.time = time;
      Object.assign(file.head, { seq, hash });
      file.headDue ??= setTimeout(() => this.#saveHead(file), HEAD_DELAY_MS);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close(): void {
    const file = this.#file;
    if (!file) return;
    if (file.headDue) this.#saveHead(file);
    for (const fd of [file.fd, file.headFd]) closeSync(fd);
    this.#file = undefined;
  }

  /** In place and within one sector: a rename would cost more than the rest together. */
  #saveHead(file: Open): void {
    clearTimeout(file.headDue);
    file.headDue = undefined;
    try {
      writeSync(file.headFd, headText(file.head), 0);
    } catch {
      // The lines are whole, and the next head covers them.
    }
  }

  #noteSetback({ head, time }: Open): void {
    const segment = this.#path(head.segment);
    const stored: z.infer<typeof setbackSchema> = { version: 1, from: time };
    if (time > setBackFrom(segment)) writeStored(setbackPath(segment), stored);
  }

  #open(): Open {
    const stored = readReplaceable(this.#headPath, headSchema);
    const { head, lastLine } = this.#resume(stored ?? this.#firstHead());
    const fd = openSync(this.#path(head.segment), 'a', 0o600);
    try {
      if (head.segment !== stored?.segment) {
        writeAtomic(this.#headPath, headText(head));
        for (const old of listSegments(this.#directory, this.#name)) {
          if (old >= oldestSegment(head)) continue;
          for (const path of [setbackPath(this.#path(old)), this.#path(old)]) rmSync(path, { force: true });
        }
      }
      const time = Date.parse((lastLine && parseEvent(lastLine)?.time) ?? '');
      return { fd, size: fstatSync(fd).size, head, time, headFd: openSync(this.#headPath, 'r+') };
    } catch (error) {
      closeSync(fd);
      throw error;
    }
  }

  #firstHead(): Head {
    const segments = listSegments(this.#directory, this.#name);
    const segment = segments.at(-1) ?? 1;
    const starts = segments.length === 0 ? [1] : segments.slice(-this.#bounds.segments).map(() => 0);
    return { version: 1, ...ORIGIN, segment, starts };
  }

  #resume(head: Head): { head: Head; lastLine: string | undefined } {
    const size = sizeOf(this.#path(head.segment));
    const [last] = linesBefore(this.#path(head.segment), size);
    const link = last && linkOf(last.text);
    // A crash can leave the head behind the lines. Lines behind the head were removed, and that must stay visible.
    const { seq, hash } = link?.intact && link.seq > head.seq ? link : head;
    // It can also leave half a line, which must not swallow the next one.
    if (size < this.#bounds.segmentBytes && size === (last?.end ?? 0))
      return { head: { ...head, seq, hash }, lastLine: last?.text };
    const starts = [...head.starts, seq + 1].slice(-this.#bounds.segments);
    return this.#resume({ version: 1, seq, hash, segment: head.segment + 1, starts });
  }

  #path(segment: number): string {
    return segmentPath(this.#directory, this.#name, segment);
  }
}

function headText(head: Head): string {
  return `${JSON.stringify(head).padEnd(HEAD_BYTES - 1)}\n`;
}
