import { LeaError } from '../errors.ts';

const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const PART = /(\d{1,5}(?:\.\d+)?)([smhdw])/g;
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?))?$/;

/** Reads `90s`, `1h30m` or `7d` as milliseconds. */
export function parseDuration(flag: string, text: string): number {
  const parts = [...text.matchAll(PART)].map(
    ([, count, unit]) => Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS],
  );
  const total = Math.round(parts.reduce((sum, part) => sum + part, 0));
  if (total > 0 && text.replace(PART, '') === '') return total;
  throw new LeaError(
    `${flag}: ${JSON.stringify(text)} is not a length of time.`,
    'Write it like 30m, 1h or 7d.',
    'usage',
  );
}

/** Reads a length of time ago, or a date. One without a zone is local. */
export function parseSince(text: string, now: number): number {
  const [, day, clock = '00:00'] = DATE.exec(text) ?? [];
  const time = Date.parse(`${day}T${clock}`);
  // Date.parse takes the 30th of February for a day in March.
  if (day && !Number.isNaN(time) && new Date(day).toISOString().startsWith(day)) return time;
  try {
    return now - parseDuration('--since', text);
  } catch {
    throw new LeaError(
      `--since: ${JSON.stringify(text)} is not a length of time or a date.`,
      'Write it like 30m, 7d, 2026-03-01 or 2026-03-01T14:30.',
      'usage',
    );
  }
}
