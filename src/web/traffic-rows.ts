import type { EventType } from '../protocol/event-words.ts';
import type { LogEvent } from '../protocol/events.ts';

export interface TrafficRow {
  key: string;
  /** The latest of its kind. */
  event: LogEvent;
  count: number;
  hasOtherPaths: boolean;
}

const TRAFFIC: string[] = ['egress', 'forward', 'github', 'ssh', 'mcp', 'command'] satisfies EventType[];
const MOST = { refusedPerSandbox: 200, others: 50, rows: 1_000 };

/** Newest first, with repeats in one row. Neither allowed traffic nor one other sandbox can push out a refusal. */
export function withEvents(rows: TrafficRow[], oldestFirst: LogEvent[]): { rows: TrafficRow[]; isCut: boolean } {
  const byKey = new Map(rows.toReversed().map((row) => [row.key, row]));
  for (const event of oldestFirst.filter(({ type }) => TRAFFIC.includes(type))) {
    const { sandbox, type, action, host, port, result, rule, fix } = event;
    // An install asks for a thousand paths, so they part rows only where they need different rules.
    const key = JSON.stringify([sandbox, type, action, host, port, result, rule, fix, event.method]);
    const earlier = byKey.get(key);
    const hasOtherPaths = earlier !== undefined && (earlier.hasOtherPaths || earlier.event.path !== event.path);
    byKey.delete(key);
    byKey.set(key, { key, event, count: (earlier?.count ?? 0) + 1, hasOtherPaths });
  }
  const all = [...byKey.values()].reverse().sort((a, b) => Date.parse(b.event.time) - Date.parse(a.event.time));
  const counts = new Map<string | undefined, number>();
  let isCut = false;
  const kept = all.filter(({ event: { result, sandbox } }) => {
    const group = result === 'refused' ? sandbox : undefined;
    const count = (counts.get(group) ?? 0) + 1;
    counts.set(group, count);
    if (group === undefined) return count <= MOST.others;
    isCut ||= count > MOST.refusedPerSandbox;
    return count <= MOST.refusedPerSandbox;
  });
  return { rows: kept.slice(0, MOST.rows), isCut: isCut || kept.length > MOST.rows };
}
