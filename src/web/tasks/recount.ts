/** A count is repeated after this long, or after twenty times as long as it took. */
const REST = { localMs: 5_000, clusterMs: 30_000, unwatchedMs: 60_000, factor: 20 };

export interface LastCount {
  /** Stands for all that is known to bear on the count. */
  stamp: string;
  at: number;
  tookMs: number;
  /** It failed, or has more files than the stamp covers, or a run at its prompt may have jobs that write. */
  isUnwatched: boolean;
}

export interface Situation {
  stamp: string;
  now: number;
  /** A run may be writing files, which no stamp shows. */
  isWorking: boolean;
  isOnCluster: boolean;
}

/** Whether a task's changes may differ from their last count, and it is time to find out. */
export function isCountDue(last: LastCount | undefined, { stamp, now, isWorking, isOnCluster }: Situation): boolean {
  if (!last) return true;
  const hasRested = (leastMs: number) => now - last.at >= Math.max(leastMs, REST.factor * last.tookMs);
  if (isWorking) return hasRested(isOnCluster ? REST.clusterMs : REST.localMs);
  // A sandbox can change the stamp at will, by coming to its prompt.
  if (stamp !== last.stamp) return now - last.at >= last.tookMs;
  return last.isUnwatched && hasRested(REST.unwatchedMs);
}
