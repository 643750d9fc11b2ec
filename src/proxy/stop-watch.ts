import { watch } from 'node:fs';
import type { Logger } from 'pino';
import { cutsAllTraffic, type Stops } from '../policy/stops.ts';
import type { SharedFiles } from '../protocol/layout.ts';
import { type ProxyPolicy, SSH_KEY } from '../protocol/policy.ts';
import { DAMAGED, readStops, writeReceipt } from '../protocol/stops.ts';

const POLL_MS = 250;

/** Follows the stop file. It never waits for anything, so that a sandbox cannot delay a stop. */
export class StopWatch {
  readonly #directory: string;
  #state;
  #reported: string | undefined;

  constructor(directory: string) {
    this.#directory = directory;
    this.#state = readStops(directory) ?? DAMAGED;
  }

  get stops(): Stops {
    return this.#state.stops;
  }

  /** `enforce` cuts what the stops now forbid. The host is told once it has. */
  start(files: Pick<SharedFiles, 'stopReceipt'>, enforce: () => void, logger: Logger): void {
    const look = () => {
      // The host makes the file before any proxy starts, so without it this proxy could not hear of a stop.
      this.#state = readStops(this.#directory) ?? DAMAGED;
      const seen = JSON.stringify(this.#state);
      if (seen === this.#reported) return;
      this.#reported = undefined;
      enforce();
      try {
        writeReceipt(files, this.#state.revision);
        this.#reported = seen;
      } catch (error) {
        logger.error(error, 'the stops hold, but that could not be reported');
      }
    };
    look();
    setInterval(look, POLL_MS);
    try {
      watch(this.#directory, look).on('error', () => {});
    } catch (error) {
      logger.warn(error, 'no file events for stops; polling alone');
    }
  }
}

/** A policy as the stops leave it. The SSH agent signs nothing while all traffic is cut. */
export function underStops(policy: ProxyPolicy, stops: Stops): ProxyPolicy {
  const { [SSH_KEY]: _key, ...others } = policy.secrets;
  const egress = { ...policy.egress, stops };
  return { ...policy, egress, secrets: cutsAllTraffic(stops) ? others : policy.secrets };
}
