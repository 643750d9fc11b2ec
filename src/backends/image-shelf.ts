import type { SandboxPlan } from './backend.ts';

export interface StoredImage {
  tag: string;
  /** With the layers that it shares with others. */
  bytes: number;
  created: string;
  /** `others` is one that this installation, with this state directory, cannot show to be its own. */
  status: 'running' | 'wanted' | 'unused' | 'others';
}

/** The images that a backend has built. `wanted` are the plans that the user's settings lead to. */
export interface ImageShelf {
  /** Whether `prepare` has built one since the backend was opened. */
  readonly hasGrown: boolean;
  /** The newest first. */
  list(wanted: SandboxPlan[]): Promise<StoredImage[]>;
  /** Removes those of `tags` that are still unused, and gives them. It waits for no build: then it removes none. */
  remove(tags: string[], wanted: SandboxPlan[]): Promise<string[]>;
}
