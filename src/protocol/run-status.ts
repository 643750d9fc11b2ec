// Part of the library's published declarations, so it imports nothing.

/** The exit code of a run that was ended from outside, as by SIGKILL. */
export const KILLED = 137;

/** A row of `lea ps --json`. */
export interface RunStatus {
  id: string;
  sandbox: string;
  /** Null after `lea rm`. */
  workspace: string | null;
  program: string;
  state: 'running' | 'exited';
  detached: boolean;
  hasTerminal: boolean;
  started: string;
  ended: string | null;
  exitCode: number | null;
}
