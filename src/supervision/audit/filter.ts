import { type LogEvent, parseEvent } from '../../protocol/events.ts';

export interface AuditFilter {
  /** Each of its words is found in some field, in either case. */
  text?: string | undefined;
  type?: string | undefined;
  result?: string | undefined;
  sandbox?: string | undefined;
  /** In milliseconds since 1970. */
  since?: number | undefined;
  /** The first moment that is too late. */
  until?: number | undefined;
}

const FIELDS = ['type', 'result', 'sandbox'] as const;

/** Gives a line's event if it matches. Most lines that do not are told by their text, without being parsed. */
export function matcher(filter: AuditFilter): (line: string) => LogEvent | undefined {
  const marks = FIELDS.flatMap((field) =>
    filter[field]
      ? `"${field}":${JSON.stringify(field === 'sandbox' ? filter[field] : filter[field].toLowerCase())}`
      : [],
  );
  const { since = 0, until = Number.POSITIVE_INFINITY } = filter;
  const words = filter.text?.toLowerCase().match(/\S+/g) ?? [];
  const escaped = words.map((word) => JSON.stringify(word).slice(1, -1));
  return (line) => {
    if (!marks.every((mark) => line.includes(mark)) || !escaped.every((word) => line.toLowerCase().includes(word)))
      return undefined;
    const event = parseEvent(line);
    if (!event || Date.parse(event.time) < since || Date.parse(event.time) >= until) return undefined;
    const has = (word: string) => Object.values(event).some((value) => String(value).toLowerCase().includes(word));
    return words.every(has) ? event : undefined;
  };
}
