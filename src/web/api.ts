// What the page and the server agree on. Types only, so that the page's bundle holds none of the server.

import type { Finding } from '../backends/diagnosis.ts';
import type { Stop } from '../policy/stops.ts';
import type { RunStatus } from '../protocol/run-status.ts';
import type { TaskStatus } from '../protocol/task-status.ts';
import type { Reply } from '../supervision/approvals/answer.ts';
import type { AuditFilter } from '../supervision/audit/filter.ts';
import type { Cursor, Page } from '../supervision/audit/read.ts';
import type { Overview } from '../supervision/overview.ts';
import type { TaskSummary } from '../supervision/tasks/roster.ts';
import type { DailyUsage, UsageProblem } from '../supervision/usage.ts';
import type { Intent, Listing, PatchPage, Plan, Subject } from './review/types.ts';
import type { Traffic } from './traffic.ts';

export interface Done {
  warnings: string[];
}

/** Each gives its result or a `Failure`. */
export interface Methods {
  /** Newest first, 500 at most. `older` goes in `before` for the next page. */
  events(parameters: { filter: AuditFilter; limit: number; before?: Cursor | undefined }): Page;
  /** For up to 90 days. */
  usage(parameters: { days: number }): (DailyUsage | UsageProblem)[];
  /** A task's work, or that against another task's; or a workspace's run, by default the one that `lea diff` goes by. */
  review(parameters: Subject): Listing;
  /** `file` counts in that listing's `files`, and `page` from 0. */
  reviewPatch(parameters: { listing: string; file: number; page: number }): PatchPage;
  /** What an action would do. It changes nothing. */
  reviewPlan(parameters: Intent): Plan;
  /** Does just what that plan showed, and only once. */
  reviewConfirm(parameters: { plan: string }): Done & { text: string };
  /** Those that are running or queued, the newest first, and the sandboxes whose runs cannot be read. */
  runs(parameters: object): { runs: RunStatus[]; faults: Failure[] };
  /** A stream, with the items of `terminal-items.ts`. It ends with the run. */
  terminal(parameters: { run: string }): { exitCode: number | null };
  /** Of one sandbox, or else of the machine. */
  doctor(parameters: { sandbox?: string | undefined }): Finding[];
  /** Saved for that sandbox's workspace. It lifts no denial. */
  allow(parameters: { sandbox: string; entry: string }): Done;
  answer(parameters: { id: string; reply: Reply }): Done;
  estop(parameters: Stop): Done;
  resume(parameters: { stops: Stop[]; code?: string | undefined }): Done;
  /** A stream of every task's `TaskRow`: at once, and at every change. */
  tasks(parameters: object): null;
  /** Those in which a task can be started, the latest first. */
  workspaces(parameters: object): WorkspaceChoice[];
  /** Sends each `LaunchNote` as it comes. The launch goes on if the page leaves. */
  startTask(parameters: NewTask): Done & { run: string };
  endRun(parameters: { run: string }): Done;
}

export interface Failure {
  cause: string;
  fix: string;
}

/** What the server says unasked, by name. */
export interface Live {
  /** At once, and at every change. */
  overview: Overview;
  traffic: Traffic;
  /** Something that the overview needs cannot be read. The feed goes on. */
  trouble: Failure;
}

export interface TaskRow extends TaskSummary, Pick<TaskStatus, 'created'> {
  /** Its backend, or its cluster's context and namespace. */
  place?: string | undefined;
  /** Of a run that has not ended. */
  program?: string | undefined;
  isAtPrompt: boolean;
  /** The last lines of its run. */
  output: string[];
  tokens: number | null;
  /** Null until they have been counted, or if they cannot be. */
  changes: TaskStatus['changes'];
  /** Nothing is known to have happened since that count. */
  isCounted: boolean;
  /** What it has applied that waits for `lea accept`. */
  held: string[];
  problem?: Failure | undefined;
  /** Why its cluster has given no news. */
  unreached?: Failure | undefined;
}

/** The first agent and the first place are those of its settings. */
export interface WorkspaceChoice {
  id: string;
  workspace: string;
  agents: { name: string; title: string }[];
  places: NewTask['place'][];
  problem?: Failure;
}

export interface NewTask {
  /** The id of a `WorkspaceChoice`. The page never gives a path. */
  workspace: string;
  agent: string;
  /** Empty for the agent's own choice. */
  model: string;
  name: string;
  prompt: string;
  place: 'here' | 'cluster';
}

export interface LaunchNote {
  text: string;
  isWarning: boolean;
}
