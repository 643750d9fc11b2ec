import { STATE_ORDER } from '../../policy/task-words.ts';
import type { TaskRow } from '../api.ts';

export function needsUser({ state, changes, held, problem, unreached }: TaskRow): boolean {
  return state === 'waiting' || Boolean(changes?.conflicts.length || held.length || problem || unreached);
}

/** Those that need the user first, then by state, and the newest first. */
export function inOrder(rows: TaskRow[]): TaskRow[] {
  const rank = (row: TaskRow) => (needsUser(row) ? 0 : STATE_ORDER.length) + STATE_ORDER.indexOf(row.state);
  return rows.toSorted((one, other) => rank(one) - rank(other) || other.created.localeCompare(one.created));
}

/** The latest news in the order that is on the screen. A task that has gone keeps its place, and new ones join at the end. */
export function inPlace(shown: TaskRow[], latest: TaskRow[]): TaskRow[] {
  return [...new Map([...shown, ...latest].map((row) => [row.sandbox, row])).values()];
}
