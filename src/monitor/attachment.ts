import type { Readable, Writable } from 'node:stream';
import type { Channel } from '../protocol/channel.ts';
import { type FromMonitor, STREAMS, type ToMonitor } from '../protocol/client.ts';
import type { TerminalSize } from '../protocol/guest.ts';
import type { Reporter } from '../system/reporter.ts';

export type ClientChannel = Channel<ToMonitor, FromMonitor>;
export type OutputName = 'stdout' | 'stderr';
export const OUTPUTS: OutputName[] = ['stdout', 'stderr'];

/** How long one who only watches may hold a run up. */
const STALL_MS = 10_000;

export function reporterOn(channel: ClientChannel): Reporter {
  return {
    note: (text) => channel.send({ type: 'note', text }),
    warn: (text) => channel.send({ type: 'warning', text }),
  };
}

/** One client's hold on a run's streams. */
export class Attachment {
  readonly channel: ClientChannel;
  /** It launched the run, which ends with it. */
  readonly isOwner: boolean;
  readonly stdin: Readable;
  /** Whether its terminal shows the run, which it does not while it is suspended. */
  isShowing = true;
  /** Whether anybody reads what it is told, which nobody does once its terminal has hung up. */
  isRead = true;
  /** Its terminal's, if it has said. */
  size: TerminalSize | undefined;
  readonly #sinks: Record<OutputName, Writable>;
  #painted: Promise<unknown> | undefined;

  constructor(channel: ClientChannel, isOwner: boolean) {
    this.channel = channel;
    this.isOwner = isOwner;
    this.stdin = channel.readable(STREAMS.stdin);
    this.#sinks = { stdout: channel.writable(STREAMS.stdout), stderr: channel.writable(STREAMS.stderr) };
  }

  /** Whether the reader of that output has gone. */
  hasLost(name: OutputName): boolean {
    return this.#sinks[name].destroyed;
  }

  /** Sends text that is still being made. Later output waits for it. */
  paint(text: Promise<string>): void {
    const painted = Promise.all([text, this.#painted]).then(([made]) => {
      if (this.#painted === painted) this.#painted = undefined;
      this.#sinks.stdout.write(made);
    });
    this.#painted = painted;
  }

  /** Settles when the client can take more. */
  async write(name: OutputName, bytes: Buffer): Promise<void> {
    if (this.#painted) await this.#painted;
    const sink = this.#sinks[name];
    if (!sink.writable || sink.write(bytes)) return;
    const stall = this.isOwner ? undefined : setTimeout(() => this.channel.destroy(), STALL_MS);
    await new Promise<void>((resolve) => {
      const done = () => {
        sink.off('drain', done).off('close', done);
        resolve();
      };
      sink.on('drain', done).on('close', done);
    });
    clearTimeout(stall);
  }

  /** Ends its outputs, after which the client hears `message`. */
  async end(message: FromMonitor): Promise<void> {
    await this.#painted;
    const ending = Object.values(this.#sinks).filter(({ closed }) => !closed);
    await Promise.all(ending.map((sink) => new Promise((resolve) => sink.once('close', resolve).end())));
    this.channel.send(message);
  }
}
