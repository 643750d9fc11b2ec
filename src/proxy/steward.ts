import { existsSync, rmSync, watch } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { inForce } from '../policy/rules.ts';
import type { SharedFiles } from '../protocol/layout.ts';
import { leaseActivity } from '../protocol/leases.ts';
import { type ProxyPolicy, type PublishedPolicy, readPolicy } from '../protocol/policy.ts';
import { readStatus, writeStatus } from '../protocol/status.ts';
import { IdleClock } from './idle.ts';

// File events do not cross every kind of mount, so the files are polled as well as watched.
const POLL_MS = 500;

export interface StewardEvents {
  /** The change is reported to the host when this settles. */
  changed(): Promise<void>;
  idle(): void;
}

/** The proxy's side of the shared files: it follows the policy, reports the generation, and notices idleness. */
export class Steward {
  readonly #files: SharedFiles;
  readonly #logger: Logger;
  readonly #idle = new IdleClock();
  #current: PublishedPolicy;
  #enforced: ProxyPolicy;
  #reported: number | undefined;

  constructor(files: SharedFiles, logger: Logger) {
    const first = readPolicy(files);
    if (!first) throw new Error('the policy or its key cannot be read');
    this.#files = files;
    this.#logger = logger;
    this.#current = first;
    this.#enforced = withoutLapsed(first.policy);
  }

  get policy(): ProxyPolicy {
    return this.#enforced;
  }

  start(events: StewardEvents): void {
    let turn = Promise.resolve();
    const look = () => {
      turn = turn
        .then(() => this.#follow(events))
        .then(() => void (this.#mayLeave() && events.idle()))
        .catch((error) => this.#logger.error(error, 'the shared files could not be used'));
    };
    look();
    setInterval(look, POLL_MS);
    try {
      watch(this.#files.control, look).on('error', () => {});
    } catch (error) {
      this.#logger.warn(error, 'no file events; polling alone');
    }
  }

  /** A policy that cannot be read leaves the last good one in force. */
  async #follow(events: StewardEvents): Promise<void> {
    this.#current = readPolicy(this.#files) ?? this.#current;
    const next = withoutLapsed(this.#current.policy);
    if (!isDeepStrictEqual(next, this.#enforced)) {
      this.#enforced = next;
      await events.changed();
    }
    // Launchers wait on the status, so a damaged one is written again.
    const isDamaged = !readStatus(this.#files) && existsSync(this.#files.status);
    if (isDamaged || this.#reported !== this.#current.generation) this.#report('serving');
  }

  /** A launcher takes its lease and then reads the status; this does the reverse, so one always sees the other. */
  #mayLeave(): boolean {
    // The host has stopped the sandbox, even if it could not reach the engine to say so.
    if (!existsSync(this.#files.sealKey)) return true;
    const isIdle = () =>
      this.#idle.isIdle(leaseActivity(this.#files), this.policy.idleSeconds * 1000, performance.now());
    if (!isIdle()) return false;
    this.#report('leaving');
    if (!isIdle()) {
      this.#report('serving');
      return false;
    }
    rmSync(this.#files.sealKey, { force: true });
    return true;
  }

  #report(state: 'serving' | 'leaving'): void {
    writeStatus(this.#files, { state, generation: this.#current.generation });
    this.#reported = this.#current.generation;
  }
}

function withoutLapsed(policy: ProxyPolicy): ProxyPolicy {
  return { ...policy, egress: inForce(policy.egress, Date.now()) };
}
