import { SILENCE_MS } from '../protocol/proxy.ts';

/** A longer time between two looks was spent asleep, as by a laptop, and the monitor slept too. */
const LONGEST_GAP_MS = 2_000;

/** How long the monitor has been silent while this process was awake, and what follows from that. */
export class MonitorSilence {
  readonly #limits: typeof SILENCE_MS;
  #beat = '';
  #lookedAt: number | undefined;
  #silentMs = 0;

  constructor(limits = SILENCE_MS) {
    this.#limits = limits;
  }

  /** `beat` is undefined when it cannot be read. */
  look(beat: string | undefined, now: number): void {
    const gap = Math.min(now - (this.#lookedAt ?? now), LONGEST_GAP_MS);
    this.#silentMs = beat === undefined || beat === this.#beat ? this.#silentMs + gap : 0;
    this.#beat = beat ?? this.#beat;
    this.#lookedAt = now;
  }

  get cutsTraffic(): boolean {
    return this.#silentMs >= this.#limits.serving;
  }

  meansDeath(hasGuest: boolean): boolean {
    return this.#silentMs >= (hasGuest ? this.#limits.withGuest : this.#limits.alone);
  }
}
