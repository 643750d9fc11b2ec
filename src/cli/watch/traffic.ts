import { formatAuthority } from '../../policy/hosts.ts';
import { standingFor } from '../../policy/url-paths.ts';
import type { LogEvent } from '../../protocol/events.ts';

/** An attempt and its repeats. */
export interface TrafficRow {
  id: string;
  latest: LogEvent;
  count: number;
}

export const MOST_ROWS = 200;

/** What a sandbox tried to reach or run, as against what the user or lea did. */
export function isTraffic({ actor }: LogEvent): boolean {
  return actor === 'sandbox';
}

/** Takes events oldest first, and gives rows newest first. No flood pushes out the row whose id is `kept`. */
export function mergeTraffic(rows: TrafficRow[], events: LogEvent[], kept?: string): TrafficRow[] {
  const merged = new Map(rows.toReversed().map((row) => [row.id, row]));
  for (const latest of events) {
    // An install asks for a thousand paths, so they part rows only where they need different rules.
    const attempt = describeAttempt({ ...latest, path: '' });
    const id = JSON.stringify([latest.sandbox, latest.result, latest.rule, latest.fix, attempt]);
    const count = (merged.get(id)?.count ?? 0) + 1;
    const row = { id, latest: standingFor(latest, merged.get(id)?.latest), count };
    merged.delete(id);
    merged.set(id, row);
  }
  return [...merged.values()].reverse().filter(({ id }, place) => place < MOST_ROWS || id === kept);
}

export function describeAttempt({ type, action, host, port, method, path = '' }: LogEvent): string {
  const target = host !== undefined && port !== undefined ? formatAuthority({ host, port }) : host;
  if (method && target) return `${method} ${target}${path}`;
  if (type === 'egress') return target ?? action;
  return type === 'command' ? `$ ${action}` : [target, action].filter(Boolean).join(' ');
}
