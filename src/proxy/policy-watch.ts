import { existsSync, rmSync, watch } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { inForce } from '../policy/rules.ts';
import type { SharedFiles } from '../protocol/layout.ts';
import { type ProxyPolicy, type PublishedPolicy, readPolicy } from '../protocol/policy.ts';
import { readGeneration, readStateFile, writeGeneration } from '../protocol/proxy.ts';
import type { MonitorSilence } from './monitor-silence.ts';

// File events do not cross every kind of mount, so the files are polled as well as watched.
const POLL_MS = 500;

export interface PolicyEvents {
  /** The change is reported to the host when this settles. */
  changed(): Promise<void>;
  /** The sandbox has been stopped, or its monitor has gone. */
  abandoned(): void;
  hasGuest(): boolean;
}

/** The proxy's side of the shared files: it follows the policy, reports the generation, and notices a dead monitor. */
export class PolicyWatch {
  readonly #files: SharedFiles;
  readonly #logger: Logger;
  readonly #silence: MonitorSilence;
  #current: PublishedPolicy;
  #enforced: ProxyPolicy;
  #reported: number | undefined;

  constructor(files: SharedFiles, logger: Logger, silence: MonitorSilence) {
    const first = readPolicy(files);
    if (!first) throw new Error('the policy or its key cannot be read');
    this.#files = files;
    this.#logger = logger;
    this.#silence = silence;
    this.#current = first;
    this.#enforced = withoutLapsed(first.policy);
  }

  get policy(): ProxyPolicy {
    return this.#enforced;
  }

  get isUnwatched(): boolean {
    return this.#silence.cutsTraffic;
  }

  start(events: PolicyEvents): void {
    let turn = Promise.resolve();
    const look = () => {
      turn = turn
        .then(() => this.#listen(events))
        .then(() => this.#follow(events))
        .then(() => void (this.#mayLeave(events.hasGuest()) && events.abandoned()))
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

  async #listen(events: PolicyEvents): Promise<void> {
    const wasUnwatched = this.isUnwatched;
    this.#silence.look(readStateFile(this.#files)?.beat, performance.now());
    if (this.isUnwatched !== wasUnwatched) await events.changed();
  }

  /** A policy that cannot be read leaves the last good one in force. */
  async #follow(events: PolicyEvents): Promise<void> {
    this.#current = readPolicy(this.#files) ?? this.#current;
    const next = withoutLapsed(this.#current.policy);
    if (!isDeepStrictEqual(next, this.#enforced)) {
      this.#enforced = next;
      await events.changed();
    }
    // The host waits on the status, so a damaged one is written again.
    const isDamaged = readGeneration(this.#files) === undefined && existsSync(this.#files.status);
    if (isDamaged || this.#reported !== this.#current.generation) this.#report();
  }

  #mayLeave(hasGuest: boolean): boolean {
    // The host has stopped the sandbox, even if it could not reach the engine to say so.
    if (!existsSync(this.#files.sealKey)) return true;
    if (!this.#silence.meansDeath(hasGuest)) return false;
    try {
      rmSync(this.#files.sealKey, { force: true });
    } catch {
      // In a pod it is read-only, and what it seals goes with the pod.
    }
    return true;
  }

  #report(): void {
    writeGeneration(this.#files, this.#current.generation);
    this.#reported = this.#current.generation;
  }
}

function withoutLapsed(policy: ProxyPolicy): ProxyPolicy {
  return { ...policy, egress: inForce(policy.egress, Date.now()) };
}
