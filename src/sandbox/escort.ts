import type { Backend } from '../backends/backend.ts';
import type { Program, RunOptions } from './program.ts';
import type { Launch } from './resolve.ts';
import type { Caller } from './target.ts';

/** A run that holds its lease, and whose command is about to start. */
export interface Outset {
  caller: Caller;
  proposal: Launch;
  backend: Backend;
  run: string;
  program: Program;
  /** The agent's or the command's name. */
  label: string;
  options: RunOptions;
  /** Whether lea has never launched in this workspace before. */
  isFirst: boolean;
}

/** Begins before a run's command. What it gives is called once the command and its leftovers have ended. */
export type Escort = (outset: Outset) => Promise<(() => Promise<void>) | undefined>;
