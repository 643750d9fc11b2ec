import { LEASE_LIFETIME_MS, type LeaseActivity } from '../protocol/leases.ts';

/** Tells how long no launcher has been heard from. */
export class IdleClock {
  #stamp: string | undefined;
  #since = 0;

  /** `now` comes from a monotonic clock. */
  isIdle(activity: LeaseActivity, idleMs: number, now: number): boolean {
    if (activity.stamp !== this.#stamp) {
      this.#stamp = activity.stamp;
      this.#since = now;
      return false;
    }
    return now - this.#since >= idleMs + (activity.held ? LEASE_LIFETIME_MS : 0);
  }
}
