// What the page and the server agree on. Types only, so that the page's bundle holds none of the server.

import type { Finding } from '../backends/diagnosis.ts';
import type { Stop } from '../policy/stops.ts';
import type { LogEvent } from '../protocol/events.ts';
import type { Reply } from '../supervision/approvals/answer.ts';
import type { Cursor } from '../supervision/audit/read.ts';
import type { Overview } from '../supervision/overview.ts';
import type { DailyUsage } from '../supervision/usage.ts';
import type { Review } from '../workspace/snapshots/review.ts';

export interface ShownEvent extends LogEvent {
  /** The entry to pass to `allow`, for a refusal that it would cure. */
  allowable?: string | undefined;
}

export interface EventFilter {
  text?: string | undefined;
  type?: string | undefined;
  result?: string | undefined;
  sandbox?: string | undefined;
}

export interface Done {
  warnings: string[];
}

/** Each gives its result or a `Failure`. */
export interface Methods {
  /** Newest first, 500 at most. `older` goes in `before` for the next page. */
  events(parameters: { filter: EventFilter; limit: number; before?: Cursor | undefined }): {
    events: ShownEvent[];
    older: Cursor | undefined;
  };
  /** For up to 90 days. */
  usage(parameters: { days: number }): DailyUsage[];
  /** Against the snapshot that `lea diff` goes by, or null without one. `omitted` counts the changes that are left off the end. */
  diff(parameters: { sandbox: string }): (Review & { omitted: number }) | null;
  doctor(parameters: object): Finding[];
  /** Saved for that sandbox's workspace. */
  allow(parameters: { sandbox: string; entry: string }): Done;
  answer(parameters: { id: string; reply: Reply }): Done;
  estop(parameters: Stop): Done;
  resume(parameters: { stops: Stop[]; code?: string | undefined }): Done;
}

export interface Failure {
  cause: string;
  fix: string;
}

/** What the server says unasked, by name. */
export interface Live {
  /** At once, and at every change. */
  overview: Overview;
  /** What the audit log has gained, oldest first. Under a flood only the newest come, and `skipped` says so. */
  events: { events: ShownEvent[]; skipped: boolean };
  /** Something that the overview needs cannot be read. The feed goes on. */
  trouble: Failure;
}
