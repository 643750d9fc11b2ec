import type { Launch } from '../../sandbox/resolve.ts';
import type { Caller } from '../../sandbox/target.ts';

/** A throwaway sandbox with a workspace's settings and nothing of its files or its home. Its first command starts it. */
export interface Errand {
  /** Its working directory, which starts empty and has the same path inside. */
  directory: string;
  /** `onLine` is given each line of stderr, safe to print. */
  run(command: string[], onLine?: (line: string) => void): Promise<Outcome>;
  /** What its proxy has refused, and how to allow it. */
  refusals(): string[];
}

export interface Outcome {
  code: number;
  stdout: string;
  /** The last lines of stderr. */
  said: string[];
}

export interface Commission {
  caller: Caller;
  launch: Launch;
  /** The entry of the store that it may write. The caller has made it, and holds its lock. */
  fills: string;
  signal?: AbortSignal | undefined;
}

/** The sandbox is gone when this settles. */
export type WithErrand = <T>(commission: Commission, work: (errand: Errand) => Promise<T>) => Promise<T>;
