import { describeState, STATE_ORDER } from '../../policy/task-words.ts';
import type { Approval } from '../../supervision/approvals/waiting.ts';
import type { Line } from './lines.ts';
import { approvalId, type WatchState } from './state.ts';
import { describeAttempt } from './traffic.ts';

export interface Section {
  title: string;
  rows: Line[];
  /** Said in the title when there are no rows. */
  empty: string;
}

const DAY_MS = 86_400_000;
const WIDEST_NAME = 28;
const TASK_TONES: Record<string, Line['tone']> = { waiting: 'yellow', unknown: 'yellow', failed: 'red' };

/** The lists, from the top of the screen down. An agent's text ends its row, where it can displace nothing. */
export function sectionsOf({ overview, traffic, selected, now }: WatchState): Section[] {
  const widest = Math.min(WIDEST_NAME, Math.max(0, ...overview.sandboxes.map(({ id }) => id.length)));
  const row = (cells: string[], tone?: Line['tone'], id?: string): Line =>
    id !== undefined && id === selected
      ? { text: `> ${cells.join('  ')}`, tone: 'inverse' }
      : { text: `  ${cells.join('  ')}`, tone };

  const sandboxes = overview.sandboxes
    .filter(({ state, runs }) => state !== 'stopped' || runs.length > 0)
    .sort((a, b) => b.runs.length - a.runs.length)
    .map(({ id, state, runs, workspace, problem }) => {
      const programs = runs.map(
        ({ program, started, detached, queued }) =>
          `${program} (${age(now - Date.parse(started))}${queued ? ', queued' : detached ? ', detached' : ''})`,
      );
      const cells = [id.padEnd(widest), state.padEnd(7), programs.join(', ') || '-', problem ?? workspace];
      return row(cells, problem ? 'yellow' : undefined);
    });
  const longest = Math.min(WIDEST_NAME, Math.max(0, ...overview.tasks.map(({ name }) => name.length)));
  const widestState = Math.max(15, ...overview.tasks.map((task) => describeState(task).length));
  const tasks = overview.tasks
    .toSorted((a, b) => STATE_ORDER.indexOf(a.state) - STATE_ORDER.indexOf(b.state))
    .map((task) => {
      const place = (task.isOnCluster ? 'cluster' : 'here').padEnd(7);
      return row(
        [task.name.padEnd(longest), describeState(task).padEnd(widestState), place, task.workspace],
        TASK_TONES[task.state],
      );
    });
  const waiting = overview.approvals.map((approval) => {
    const { sandbox, kind, subject } = approval;
    const cells = [`${secondsLeft(approval, now)}s left`.padStart(8), sandbox.padEnd(widest), kind.padEnd(7), subject];
    return row(cells, 'yellow', approvalId(approval));
  });
  const risks = overview.risks.flatMap(({ sandbox, started, live, risks: found }) => {
    const when = (live ? 'live' : moment(started, now)).padStart(8);
    return found.map(({ path, what }) => row([when, sandbox.padEnd(widest), `${path}: ${what}`], live ? 'red' : 'dim'));
  });
  const unchecked = overview.unchecked.map(({ sandbox, reason }) =>
    row([' '.repeat(8), sandbox.padEnd(widest), reason], 'yellow'),
  );
  const attempts = traffic.map(({ id, latest, count }) => {
    const { time, sandbox, result } = latest;
    const times = (count > 1 ? `${count}x` : '').padStart(5);
    const cells = [moment(time, now), sandbox.padEnd(widest), `${result} ${times}`, describeAttempt(latest)];
    return row(cells, result === 'refused' ? 'red' : undefined, id);
  });
  return [
    ...(tasks.length > 0 ? [{ title: 'TASKS', rows: tasks, empty: 'none' }] : []),
    { title: 'SANDBOXES', rows: sandboxes, empty: 'none runs; start one in a project with: lea' },
    { title: 'WAITING', rows: waiting, empty: 'nothing waits for approval' },
    { title: 'RISKY CHANGES', rows: [...unchecked, ...risks], empty: 'none' },
    { title: 'TRAFFIC', rows: attempts, empty: 'none lately' },
  ];
}

function secondsLeft({ expires }: Approval, now: number): number {
  return Math.max(0, Math.round((Date.parse(expires) - now) / 1000));
}

function moment(time: string, now: number): string {
  const passed = now - Date.parse(time);
  return passed < DAY_MS ? new Date(time).toTimeString().slice(0, 8) : `${age(passed)} ago`.padStart(8);
}

function age(milliseconds: number): string {
  const minutes = Math.max(0, Math.floor(milliseconds / 60_000));
  if (minutes < 60) return `${minutes}m`;
  return milliseconds < DAY_MS ? `${Math.floor(minutes / 60)}h` : `${Math.floor(milliseconds / DAY_MS)}d`;
}
