import type { FromWatcher, ToWatcher } from '../protocol/client.ts';
import type { RunStatus } from '../protocol/run-status.ts';

/* What passes in the stream `terminal`. The page answers each `draw` and each `log` with `drawn`. */

export const LONGEST_INPUT = 2 ** 18;
export const LARGEST_TERMINAL = { columns: 400, rows: 200 };

export type FromTerminal = FromWatcher;

export type ToTerminal =
  | ToWatcher
  /** At first, and whenever a wait begins: for its turn, or for its monitor. Typing is then off. */
  | { type: 'run'; run: RunStatus }
  /** As `lea logs` gives it. With `isCut`, some that came before it is left out. */
  | { type: 'log'; output: string; isCut: boolean };
