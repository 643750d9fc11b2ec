import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Paths } from '../../config/paths.ts';
import type { LogEvent } from '../../protocol/events.ts';
import { type Bookmark, type Entry, endOfJournal, entriesAfter, entriesBefore } from '../../protocol/journal-reader.ts';
import { type Chain, chainsOf } from './chains.ts';
import { type AuditFilter, matcher } from './filter.ts';

/** A position in every chain. It is plain JSON. */
export type Cursor = Record<string, Bookmark>;

export interface Page {
  /** Newest first. */
  events: LogEvent[];
  /** Pass it as `before` for the next page. Undefined on the last. */
  older: Cursor | undefined;
}

const POLL_MS = 250;
const LINES_PER_TURN = 2_000;

/** The present end of the log. Page back from it and follow on from it, and every event is seen once. */
export function endOfAudit(paths: Paths): Cursor {
  return Object.fromEntries(chainsOf(paths).map(({ key, directory, name }) => [key, endOfJournal(directory, name)]));
}

/** The matching events of all chains, oldest first. `cursor` says where to begin, and is moved along. */
export function* readAudit(paths: Paths, filter: AuditFilter, cursor: Cursor = {}): Generator<LogEvent> {
  const entries = ({ key, directory, name }: Chain) =>
    entriesAfter(directory, name, { after: cursor[key], since: filter.since });
  for (const event of merge(chainsOf(paths, filter.sandbox), entries, filter, cursor, (a, b) => a < b))
    if (event) yield event;
}

export function newestEvents(paths: Paths, filter: AuditFilter, limit: number, before = endOfAudit(paths)): Page {
  const reading = readPage(paths, filter, limit, before);
  for (;;) {
    const { done, value } = reading.next();
    if (done) return value;
  }
}

/** The same for a process that has other work, which goes on however long the log is. */
export async function searchEvents(
  paths: Paths,
  filter: AuditFilter,
  limit: number,
  { before = endOfAudit(paths), signal }: { before?: Cursor | undefined; signal: AbortSignal },
): Promise<Page> {
  const reading = readPage(paths, filter, limit, before);
  for (;;) {
    const { done, value } = reading.next();
    if (done) return value;
    await nextTurn(undefined, { signal });
  }
}

function* readPage(paths: Paths, filter: AuditFilter, limit: number, before: Cursor): Generator<undefined, Page> {
  const cursor = { ...before };
  const entries = ({ key, directory, name }: Chain) => (before[key] ? entriesBefore(directory, name, before[key]) : []);
  const events: LogEvent[] = [];
  for (const event of merge(chainsOf(paths, filter.sandbox), entries, filter, cursor, (a, b) => a > b)) {
    if (!event) yield;
    else if (events.length >= limit) return { events, older: cursor };
    else events.push(event);
  }
  return { events, older: undefined };
}

/** The events after a cursor, then each new one, also of sandboxes that start later, until the signal ends it. */
export async function* followAudit(
  paths: Paths,
  filter: AuditFilter,
  { signal, after = endOfAudit(paths) }: { signal: AbortSignal; after?: Cursor },
): AsyncGenerator<LogEvent> {
  const cursor = { ...after };
  while (!signal.aborted) {
    for (const event of readAudit(paths, filter, cursor)) {
      if (signal.aborted) return;
      yield event;
    }
    await sleep(POLL_MS, undefined, { signal }).catch(() => {});
    forgetPurged(cursor, endOfAudit(paths));
  }
}

/** A purged sandbox's chains begin again. */
export function forgetPurged(cursor: Cursor, ends: Cursor): void {
  for (const [key, { segment, offset }] of Object.entries(cursor)) {
    const end = ends[key];
    if (!end || end.segment < segment || (end.segment === segment && end.offset < offset)) delete cursor[key];
  }
}

/** The cursor passes an event only once the reader has come back for the next. Undefined is a pause in a long search. */
function* merge(
  chains: Chain[],
  entriesOf: (chain: Chain) => Iterable<Entry>,
  filter: AuditFilter,
  cursor: Cursor,
  precedes: (time: string, other: string) => boolean,
): Generator<LogEvent | undefined> {
  const match = matcher(filter);
  let lines = 0;
  function* matching(chain: Chain): Generator<LogEvent | undefined, undefined> {
    for (const { text, next } of entriesOf(chain)) {
      const event = match(text);
      if (event || ++lines % LINES_PER_TURN === 0) yield event;
      cursor[chain.key] = next;
    }
  }
  function* nextOf(rest: ReturnType<typeof matching>): Generator<undefined, LogEvent | undefined> {
    for (;;) {
      const { done, value } = rest.next();
      if (done || value) return value;
      yield;
    }
  }
  const fronts = [];
  for (const rest of chains.map(matching)) {
    const event = yield* nextOf(rest);
    if (event) fronts.push({ event, rest });
  }
  while (fronts.length > 0) {
    const first = fronts.reduce((best, front) => (precedes(front.event.time, best.event.time) ? front : best));
    yield first.event;
    const event = yield* nextOf(first.rest);
    if (event) first.event = event;
    else fronts.splice(fronts.indexOf(first), 1);
  }
}
