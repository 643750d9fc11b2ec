import { diffArrays } from 'diff';

/*
 * Finds the lines that two texts share, in bounded work. Myers's search gives the shortest patch, but its cost grows
 * with the square of the edits. With many edits, the texts are cut at lines that occur once in each, as in patience
 * diff, and the pieces are searched a window at a time. What is left when the work runs out counts as replaced.
 */

const MAX_EDITS = 1_000;
/** Lines times edits, which is the worst case of one search. */
const MAX_STEPS = 200_000_000;
const WINDOW = 512;
/** The squares of all windows' edits, added up. */
const MAX_WINDOW_WORK = 50_000_000;

/** A line's place in the old text and in the new. */
export type Match = [old: number, now: number];

/** Equal lines are given as equal numbers. The matches ascend on both sides. */
export function align(old: number[], now: number[]): Match[] {
  const [oldPlaces, nowPlaces] = [placesShared(old, now), placesShared(now, old)];
  const [left, right] = [oldPlaces.map((at) => old[at] ?? 0), nowPlaces.map((at) => now[at] ?? 0)];
  const maxEdits = Math.min(MAX_EDITS, Math.ceil(MAX_STEPS / (left.length + right.length)));
  const matches = shortest(left, right, maxEdits) ?? piecewise(left, right);
  return matches.map(([one, other]) => [oldPlaces[one] ?? 0, nowPlaces[other] ?? 0]);
}

/** A line that only one side has can match nothing, so it need not count as an edit. */
function placesShared(lines: number[], others: number[]): number[] {
  const known = new Set(others);
  return [...lines.keys()].filter((at) => known.has(lines[at] ?? 0));
}

function shortest(old: number[], now: number[], maxEditLength: number): Match[] | undefined {
  const parts = diffArrays(old, now, { maxEditLength });
  if (!parts) return undefined;
  const matches: Match[] = [];
  let [one, other] = [0, 0];
  for (const { added, removed, count } of parts) {
    if (removed) one += count;
    else if (added) other += count;
    else for (let left = count; left > 0; left--) matches.push([one++, other++]);
  }
  return matches;
}

function piecewise(old: number[], now: number[]): Match[] {
  const matches: Match[] = [];
  const end: Match = [old.length, now.length];
  let [one, other, work] = [0, 0, 0];
  for (const anchor of [...longestAscent(uniqueMatches(old, now)), end]) {
    const [oldEnd, nowEnd] = anchor;
    while (one < oldEnd && other < nowEnd && work < MAX_WINDOW_WORK) {
      const left = old.slice(one, Math.min(one + WINDOW, oldEnd));
      const right = now.slice(other, Math.min(other + WINDOW, nowEnd));
      const found = shortest(left, right, 2 * WINDOW) ?? [];
      work += (left.length + right.length - 2 * found.length) ** 2;
      // Near a window's edge, a better match may lie just beyond it.
      const trusted = Math.max(oldEnd - one, nowEnd - other) <= WINDOW ? WINDOW : WINDOW / 2;
      const kept = found.filter((match) => Math.min(...match) < trusted);
      for (const [down, across] of kept) matches.push([one + down, other + across]);
      const [down, across] = kept.at(-1) ?? [trusted - 1, trusted - 1];
      const skipped = Math.max(0, trusted - 1 - Math.max(down, across));
      one += down + 1 + skipped;
      other += across + 1 + skipped;
    }
    if (anchor !== end) matches.push(anchor);
    [one, other] = [oldEnd + 1, nowEnd + 1];
  }
  return matches;
}

/** The lines that occur once on each side, in the old order. */
function uniqueMatches(old: number[], now: number[]): Match[] {
  const [inOld, inNow] = [solePlaces(old), solePlaces(now)];
  const matches = old.map((line): Match => [inOld.get(line) ?? -1, inNow.get(line) ?? -1]);
  return matches.filter(([one, other]) => one >= 0 && other >= 0);
}

/** Where each line is, or -1 if it is in several places. */
function solePlaces(lines: number[]): Map<number, number> {
  const places = new Map<number, number>();
  for (const [at, line] of lines.entries()) places.set(line, places.has(line) ? -1 : at);
  return places;
}

/** The most matches that ascend on the new side too, by patience sorting. */
function longestAscent(matches: Match[]): Match[] {
  type Chain = { match: Match; previous: Chain | undefined };
  const piles: Chain[] = [];
  for (const match of matches) {
    let [low, high] = [0, piles.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((piles[middle]?.match[1] ?? 0) < match[1]) low = middle + 1;
      else high = middle;
    }
    piles[low] = { match, previous: piles[low - 1] };
  }
  const ascent: Match[] = [];
  for (let chain = piles.at(-1); chain; chain = chain.previous) ascent.push(chain.match);
  return ascent.reverse();
}
