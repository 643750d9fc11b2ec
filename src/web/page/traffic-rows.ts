import { standingFor } from '../../policy/url-paths.ts';
import type { ShownEvent } from '../api.ts';

export interface TrafficRow {
  key: string;
  /** The latest of its kind. */
  event: ShownEvent;
  count: number;
}

const TRAFFIC = ['egress', 'forward', 'github', 'ssh', 'command'];
const MOST_PER_RESULT = 50;

/** Newest first, with repeats in one row. A flood of allowed traffic pushes out no refusal. */
export function withEvents(rows: TrafficRow[], oldestFirst: ShownEvent[]): TrafficRow[] {
  const byKey = new Map(rows.toReversed().map((row) => [row.key, row]));
  for (const event of oldestFirst.filter(({ type }) => TRAFFIC.includes(type))) {
    const { sandbox, type, action, host, port, result, rule, fix } = event;
    // An install asks for a thousand paths, so they part rows only where they need different rules.
    const key = JSON.stringify([sandbox, type, action, host, port, result, rule, fix, event.method]);
    const count = (byKey.get(key)?.count ?? 0) + 1;
    const row = { key, event: standingFor(event, byKey.get(key)?.event), count };
    byKey.delete(key);
    byKey.set(key, row);
  }
  const kept = new Map<string, number>();
  return [...byKey.values()].reverse().filter(({ event: { result } }) => {
    const earlier = kept.get(result) ?? 0;
    kept.set(result, earlier + 1);
    return earlier < MOST_PER_RESULT;
  });
}
