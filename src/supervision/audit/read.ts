import { setTimeout as sleep } from 'node:timers/promises';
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

/** The present end of the log. Page back from it and follow on from it, and every event is seen once. */
export function endOfAudit(paths: Paths): Cursor {
  return Object.fromEntries(chainsOf(paths).map(({ key, directory, name }) => [key, endOfJournal(directory, name)]));
}

/** The matching events of all chains, oldest first. `cursor` says where to begin, and is moved along. */
export function readAudit(paths: Paths, filter: AuditFilter, cursor: Cursor = {}): Generator<LogEvent> {
  const entries = ({ key, directory, name }: Chain) =>
    entriesAfter(directory, name, { after: cursor[key], since: filter.since });
  return merge(chainsOf(paths, filter.sandbox), entries, filter, cursor, (a, b) => a < b);
}

export function newestEvents(paths: Paths, filter: AuditFilter, limit: number, before = endOfAudit(paths)): Page {
  const cursor = { ...before };
  const entries = ({ key, directory, name }: Chain) => (before[key] ? entriesBefore(directory, name, before[key]) : []);
  const events: LogEvent[] = [];
  for (const event of merge(chainsOf(paths, filter.sandbox), entries, filter, cursor, (a, b) => a > b)) {
    if (events.length >= limit) return { events, older: cursor };
    events.push(event);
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

/** The cursor passes an event only once the reader has come back for the next. */
function* merge(
  chains: Chain[],
  entriesOf: (chain: Chain) => Iterable<Entry>,
  filter: AuditFilter,
  cursor: Cursor,
  precedes: (time: string, other: string) => boolean,
): Generator<LogEvent> {
  const match = matcher(filter);
  function* matching(chain: Chain): Generator<LogEvent, undefined> {
    for (const { text, next } of entriesOf(chain)) {
      const event = match(text);
      if (event) yield event;
      cursor[chain.key] = next;
    }
  }
  const fronts = chains.map(matching).flatMap((rest) => {
    const event = rest.next().value;
    return event ? { event, rest } : [];
  });
  while (fronts.length > 0) {
    const first = fronts.reduce((best, front) => (precedes(front.event.time, best.event.time) ? front : best));
    yield first.event;
    const event = first.rest.next().value;
    if (event) first.event = event;
    else fronts.splice(fronts.indexOf(first), 1);
  }
}
