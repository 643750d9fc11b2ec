// Part of the library's published declarations, so it imports nothing.

/** The exit code of a run that was ended from outside, as by SIGKILL. */
export const KILLED = 137;
/** That of a queued run which lea then could not start. */
export const NOT_STARTED = 125;

/** A row of `lea ps --json`. */
export interface RunStatus {
  id: string;
  sandbox: string;
  /** Null after `lea rm`. */
  workspace: string | null;
  /** Null for a run in the workspace itself. */
  task: string | null;
  program: string;
  /** A queued run counts as running, since it has yet to exit. */
  state: 'running' | 'exited';
  /** It waits for its task's turn. */
  queued: boolean;
  detached: boolean;
  hasTerminal: boolean;
  started: string;
  ended: string | null;
  exitCode: number | null;
}
