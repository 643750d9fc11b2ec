import { type LogEvent, parseEvent } from '../../protocol/events.ts';

export interface AuditFilter {
  /** Found in any field, in either case. */
  text?: string | undefined;
  type?: string | undefined;
  result?: string | undefined;
  sandbox?: string | undefined;
  /** In milliseconds since 1970. */
  since?: number | undefined;
}

const FIELDS = ['type', 'result', 'sandbox'] as const;

/** Gives a line's event if it matches. Most lines that do not are told by their text, without being parsed. */
export function matcher(filter: AuditFilter): (line: string) => LogEvent | undefined {
  const marks = FIELDS.flatMap((field) =>
    filter[field]
      ? `"${field}":${JSON.stringify(field === 'sandbox' ? filter[field] : filter[field].toLowerCase())}`
      : [],
  );
  const text = filter.text?.toLowerCase() ?? '';
  const escaped = JSON.stringify(text).slice(1, -1);
  return (line) => {
    if (!marks.every((mark) => line.includes(mark)) || (text && !line.toLowerCase().includes(escaped)))
      return undefined;
    const event = parseEvent(line);
    if (!event || Date.parse(event.time) < (filter.since ?? 0)) return undefined;
    const hasText = !text || Object.values(event).some((value) => String(value).toLowerCase().includes(text));
    return hasText ? event : undefined;
  };
}
