import { formatStop, listStops } from '../../policy/stops.ts';
import type { TerminalSize } from '../../protocol/guest.ts';
import { type Detail, detailOf } from './detail.ts';
import { clip, type Line, wrap } from './lines.ts';
import { type Section, sectionsOf } from './sections.ts';
import { chosen, type Extent, type WatchState } from './state.ts';

export interface Frame {
  /** One for each row of the terminal, plain and no wider than it. */
  lines: Line[];
  extent: Extent;
}

const SMALLEST = { columns: 24, rows: 7 };
const BLANK: Line = { text: '' };
const NOTICE_ROWS = 3;
/** The heading, a notice and the keys. */
const FIXED_ROWS = 3;

export function render(state: WatchState, { columns, rows }: TerminalSize): Frame {
  const finish = (lines: Line[]) => lines.map((line) => clip(line, columns));
  if (columns < SMALLEST.columns || rows < SMALLEST.rows) {
    const lines = [{ text: `${state.overview.approvals.length} waiting` }, { text: 'Too small. q quits.' }];
    return { lines: finish(fill(lines, rows)), extent: 'none' };
  }
  const choice = chosen(state);
  const detail = choice && detailOf(choice);
  const { lines: pane, extent } = fitDetail(detail, columns, rows - FIXED_ROWS);
  const spare = rows - FIXED_ROWS - pane.length;
  const notice = wrap(state.notice ?? BLANK, columns, NOTICE_ROWS).slice(0, Math.min(NOTICE_ROWS, spare + 1));
  const room = spare + 1 - notice.length;
  const lists = fill(fitSections(sectionsOf(state), pane.length > 0 ? room - 1 : room), room);
  const answers = extent === 'whole' ? (detail?.keys ?? []) : choice && 'approval' in choice ? ['n reject'] : [];
  const keys: Line = { text: [...answers, 'up/down choose', 'q quit'].join('   '), tone: 'bold' };
  return { lines: finish([heading(state), ...lists, ...pane, ...notice, keys]), extent };
}

function heading({ overview }: WatchState): Line {
  const stops = listStops(overview.stops).map(formatStop);
  if (stops.length > 0) return { text: `EMERGENCY STOP: ${stops.join(', ')}. Lift it with: lea resume`, tone: 'red' };
  const waiting = overview.approvals.length;
  return { text: waiting > 0 ? `lea watch: ${waiting} waiting` : 'lea watch', tone: 'bold' };
}

/** The choice takes all the room it needs from the lists. */
function fitDetail(detail: Detail | undefined, columns: number, room: number): Frame {
  if (!detail) return { lines: [], extent: 'none' };
  const lines = detail.lines.flatMap((line) => wrap(line, columns, room));
  if (lines.length <= room) return { lines, extent: 'whole' };
  const start = lines.slice(0, Math.max(2, Math.floor(room / 3)));
  return { lines: [...start, { text: detail.otherwise, tone: 'red' }], extent: 'part' };
}

/** Deals out rows in turn, so that no long list crowds out another. Traffic, the last, gets two to their one. */
function fitSections(sections: Section[], room: number): Line[] {
  const isRoomy = room >= 5 * sections.length;
  const parts = sections.map((section) => ({ section, height: 0 }));
  let left = room - sections.length * (isRoomy ? 2 : 1);
  for (let round = 0; round < room; round++) {
    for (const part of [...parts, ...parts.slice(-1)]) {
      if (left <= 0 || part.height >= part.section.rows.length) continue;
      part.height++;
      left--;
    }
  }
  return parts.flatMap(({ section, height }) => [...(isRoomy ? [BLANK] : []), ...showSection(section, height)]);
}

function showSection({ title, rows, empty }: Section, height: number): Line[] {
  if (rows.length === 0) return [{ text: `${title}  ${empty}`, tone: 'dim' }];
  const first = Math.max(0, rows.findIndex(({ tone }) => tone === 'inverse') + 1 - height);
  const text = height < rows.length ? `${title}  ${height} of ${rows.length}` : title;
  return [{ text, tone: 'bold' }, ...rows.slice(first, first + height)];
}

function fill(lines: Line[], rows: number): Line[] {
  return Array.from({ length: rows }, (_, row) => lines[row] ?? BLANK);
}
