import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval } from '../../supervision/approvals/waiting.ts';
import type { Line } from './lines.ts';
import type { Overview } from './overview.ts';
import type { TrafficRow } from './traffic.ts';

export const TICK_MS = 250;
/** Counted in ticks and not by the clock, so that a key which was queued while lea was busy is still too early. */
export const SETTLING_TICKS = 3;

/** How much of the choice fits on the screen. */
export type Extent = 'whole' | 'part' | 'none';

export interface WatchState {
  overview: Overview;
  traffic: TrafficRow[];
  /** In milliseconds since 1970. */
  now: number;
  /** The id of a choice. */
  selected?: string | undefined;
  /** What was last drawn, and for how long nothing has disturbed it. */
  seen?: { id: string; extent: Extent; ticks: number } | undefined;
  /** An answer is being carried out. */
  isBusy?: boolean;
  /** During a paste, its last few characters. */
  paste?: string | undefined;
  notice?: Line | undefined;
}

export type Choice = { id: string; approval: Approval } | TrafficRow;

export function approvalId({ sandbox, id }: Approval): string {
  return `${sandbox}/${id}`;
}

/** What the arrows move over, from the top of the screen down. */
export function choicesOf({ overview, traffic }: WatchState): Choice[] {
  return [
    ...overview.approvals.map((approval) => ({ id: approvalId(approval), approval })),
    ...traffic.filter(({ latest }) => latest.result === 'refused'),
  ];
}

export function chosen(state: WatchState): Choice | undefined {
  return choicesOf(state).find(({ id }) => id === state.selected);
}

/** With nothing chosen, the oldest question is. A refusal is only ever chosen by hand. */
export function reselect(state: WatchState): WatchState {
  if (chosen(state)) return state;
  const [oldest] = state.overview.approvals;
  return { ...state, selected: oldest && approvalId(oldest) };
}

export function tick(state: WatchState, overview: Overview, now: number): WatchState {
  const seen = state.seen && { ...state.seen, ticks: state.seen.ticks + 1 };
  return reselect({ ...state, overview, now, seen });
}

/** Notes what a frame has put before the user. */
export function drawn(state: WatchState, extent: Extent): WatchState {
  const { selected: id, seen } = state;
  if (seen?.id === id && seen?.extent === extent) return state;
  return { ...state, seen: id === undefined ? undefined : { id, extent, ticks: 0 } };
}

/** Pauses after each turn, however long that took, until the signal ends it. */
export async function everyTick(signal: AbortSignal, turn: () => void): Promise<void> {
  while (!signal.aborted) {
    turn();
    await sleep(TICK_MS, undefined, { signal }).catch(() => {});
  }
}
