import { statSync } from 'node:fs';
import { type JournalName, type LogEvent, parseEvent } from './events.ts';
import { listSegments, segmentPath, setBackFrom, sizeOf } from './journal.ts';
import { linesBefore, linesFrom } from './lines.ts';

/** A position in a journal. */
export interface Bookmark {
  segment: number;
  offset: number;
}

/** A line, and where to go on from in the direction of reading. */
export interface Entry {
  text: string;
  next: Bookmark;
}

export interface Range {
  after?: Bookmark | undefined;
  since?: number | undefined;
}

export function endOfJournal(directory: string, name: JournalName): Bookmark {
  const segment = listSegments(directory, name).at(-1) ?? 0;
  const path = segmentPath(directory, name, segment);
  const [last] = linesBefore(path, sizeOf(path));
  return { segment, offset: last?.end ?? 0 };
}

/** The events after a bookmark and since a time, oldest first. A line that a crash has cut short is skipped. */
export function* readJournal(directory: string, name: JournalName, range: Range): Generator<LogEvent> {
  for (const { text } of entriesAfter(directory, name, range)) {
    const event = parseEvent(text);
    if (event && Date.parse(event.time) >= (range.since ?? 0)) yield event;
  }
}

/** What is older than `since` is not read, so the cost is that of the answer and not of the journal. */
export function* entriesAfter(directory: string, name: JournalName, { after, since = 0 }: Range): Generator<Entry> {
  for (const segment of listSegments(directory, name).filter((each) => each >= (after?.segment ?? 0))) {
    const path = segmentPath(directory, name, segment);
    const stats = statSync(path, { throwIfNoEntry: false });
    const isInOrder = since > 0 && since > setBackFrom(path);
    // A file's time can trail the clock a little.
    if (!stats || (isInOrder && stats.mtimeMs + 2_000 < since)) continue;
    const offset = segment === after?.segment ? after.offset : isInOrder ? bisect(path, stats.size, since) : 0;
    for (const { text, end } of linesFrom(path, offset)) yield { text, next: { segment, offset: end } };
  }
}

/** Newest first. */
export function* entriesBefore(directory: string, name: JournalName, before: Bookmark): Generator<Entry> {
  for (const segment of listSegments(directory, name).reverse()) {
    if (segment > before.segment) continue;
    const path = segmentPath(directory, name, segment);
    const offset = Math.min(sizeOf(path), segment === before.segment ? before.offset : Number.POSITIVE_INFINITY);
    for (const { text, start } of linesBefore(path, offset)) yield { text, next: { segment, offset: start } };
  }
}

/** The start of a line shortly before the first one since a time. */
function bisect(path: string, size: number, since: number): number {
  let [low, high] = [0, size];
  while (high - low > 4_096) {
    const middle = Math.floor((low + high) / 2);
    const [, whole] = linesFrom(path, middle);
    const event = whole && parseEvent(whole.text);
    if (event && Date.parse(event.time) < since) low = whole.end;
    else high = middle;
  }
  return low;
}
