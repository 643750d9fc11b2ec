import type { Duplex } from 'node:stream';
import { LeaError } from '../../errors.ts';
import { Channel } from '../../protocol/channel.ts';
import { BUSY_NODE_MS } from '../../protocol/pods.ts';
import {
  BEAT_MS,
  BROKEN_MS,
  type FromSidecar,
  type Hello,
  MAX_BYTES_FROM_SIDECAR,
  parseFromSidecar,
  SIDECAR_PROTOCOL,
  type ToSidecar,
} from '../../protocol/sidecar.ts';
import { within } from '../../system/waiting.ts';
import { Unreachable } from './cluster.ts';

const ANSWER_MS = 4_000;

/** One connection to the sidecar of an agent's pod. It closes when either end has been silent. */
export class SidecarLink {
  readonly closed: Promise<void>;
  readonly #channel: Channel<FromSidecar, ToSidecar>;
  readonly #greeting: Promise<Hello | undefined>;
  readonly #waiting = new Set<() => void>();
  #missedBeats = 0;

  constructor(stream: Duplex, onMessage: (message: FromSidecar, link: SidecarLink) => void) {
    this.#channel = new Channel(stream, { parse: parseFromSidecar, maxMessageBytes: MAX_BYTES_FROM_SIDECAR });
    this.closed = this.#channel.closed;
    this.#greeting = new Promise((resolve) => {
      void this.closed.then(() => resolve(undefined));
      this.#channel.onMessage = (message) => {
        this.#missedBeats = 0;
        if (message.type === 'hello') resolve(message);
        if (message.type === 'beat') for (const wake of this.#waiting) wake();
        if (message.type !== 'hello' || message.protocol === SIDECAR_PROTOCOL) onMessage(message, this);
        else this.close();
      };
    });
  }

  /** What the sidecar had when this connection began. */
  async hello(): Promise<Hello> {
    const hello = await within(BUSY_NODE_MS, this.#greeting);
    if (hello?.protocol === SIDECAR_PROTOCOL) return hello;
    this.close();
    if (hello) throw new LeaError('The task was started by another version of lea.', 'Finish it with that one.');
    throw new Unreachable("The task's pod does not answer.", 'Try again. If it persists: lea doctor');
  }

  /** Keeps it alive, and settles when it has closed. */
  async beat(): Promise<void> {
    const timer = setInterval(() => {
      if (++this.#missedBeats * BEAT_MS > BROKEN_MS) this.close();
      this.send({ type: 'beat' });
    }, BEAT_MS);
    await this.closed;
    clearInterval(timer);
  }

  /** Throws unless the sidecar answers now. */
  async check(): Promise<void> {
    let wake = () => {};
    const answered = new Promise<boolean>((resolve) => {
      wake = () => resolve(true);
      void this.closed.then(() => resolve(false));
    });
    this.#waiting.add(wake);
    this.send({ type: 'beat' });
    const isThere = await within(ANSWER_MS, answered);
    this.#waiting.delete(wake);
    if (!isThere) throw new Unreachable("The task's pod does not answer.", 'Try again. If it persists: lea doctor');
  }

  send(message: ToSidecar): void {
    this.#channel.send(message);
  }

  close(): void {
    this.#channel.destroy();
  }
}
