import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { TerminalSize } from '../protocol/guest.ts';
import { OutputLog, type OutputStream, readOutput } from '../protocol/output-log.ts';
import { type FromSidecar, terminalSchema, WINDOW_BYTES } from '../protocol/sidecar.ts';
import { readReplaceable, writeEvenIfFull } from '../system/files.ts';

/** Far less than a log keeps, so that a monitor which is there misses nothing. */
const MOST_BEHIND_BYTES = 4 * WINDOW_BYTES;

export type RunStreams = { stdin: Writable } & Record<OutputStream, Readable>;

const storedSchema = z.object({
  version: z.literal(1),
  terminal: terminalSchema.optional(),
  code: z.number().optional(),
  outputBytes: z.number(),
});

interface Follower {
  got: number;
  signal: AbortSignal;
}

/** A run as the sidecar keeps it, with its output and its exit code on the volume. */
export class KeptRun {
  readonly id: string;
  /** How many of its inputs have been taken. */
  inputs = 0;
  hasStarted = false;
  isOver = true;
  /** When a monitor was told of its exit. */
  deliveredAt: number | undefined;
  readonly #directory: string;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #stored: z.infer<typeof storedSchema>;
  #streams: RunStreams | undefined;
  #follower: Follower | undefined;

  /** Until `keep`, it is as an earlier pod has left it. */
  constructor(runs: string, id: string) {
    this.id = id;
    this.#directory = join(runs, id);
    this.#stored = readReplaceable(this.#path, storedSchema) ?? { version: 1, outputBytes: 0 };
  }

  get summary() {
    const { terminal, outputBytes } = this.#stored;
    return { id: this.id, terminal, outputBytes, inputs: this.inputs };
  }

  /** Settles when it is over. `exit` gives undefined if the guest went first. */
  async keep(streams: RunStreams, exit: Promise<number | undefined>): Promise<void> {
    const log = new OutputLog(this.#directory);
    [this.#streams, this.isOver] = [streams, false];
    const outputs = (['stdout', 'stderr'] as const).map((name) => this.#pump(name, streams[name], log));
    [this.#stored.code] = await Promise.all([exit, ...outputs]);
    log.close();
    streams.stdin.destroy();
    try {
      writeEvenIfFull(this.#path, this.#stored, { durable: true });
    } catch {
      // A monitor that comes before the pod ends still hears the code.
    }
    this.isOver = true;
    this.#changes.emit('change');
  }

  resize(size: TerminalSize | undefined): void {
    this.#stored.terminal = size;
  }

  /** One that it has had already is only confirmed. */
  take(number: number, bytes: Buffer | undefined, confirm: () => void): void {
    const stdin = this.#streams?.stdin;
    const isNew = number >= this.inputs;
    if (isNew) this.inputs = number + 1;
    if (!isNew || !stdin?.writable) confirm();
    else if (bytes) stdin.write(bytes, confirm);
    else stdin.end(confirm);
  }

  close(name: OutputStream): void {
    this.#streams?.[name].destroy();
  }

  noteGot(upTo: number): void {
    if (this.#follower) this.#follower.got = upTo;
    this.#changes.emit('change');
  }

  /** Says all its output from a point on, and then its exit. */
  async follow(from: number, say: (message: FromSidecar) => void, signal: AbortSignal): Promise<void> {
    const follower = { got: from, signal };
    this.#follower = follower;
    const wake = () => this.#changes.emit('change');
    signal.addEventListener('abort', wake);
    let at = 0;
    // What was written while the log was being read must not wait for the next write.
    const wait = () => (this.isOver || at < this.#stored.outputBytes ? sleep(1) : this.#change());
    for await (const part of readOutput(this.#directory, { isOver: () => this.isOver, signal, wait })) {
      if ('skipped' in part) {
        at = part.upTo;
        follower.got = Math.max(follower.got, at);
        continue;
      }
      const unseen = part.bytes.subarray(Math.max(0, from - at));
      at += part.bytes.length;
      if (unseen.length === 0) continue;
      say({
        type: 'output',
        run: this.id,
        at: at - unseen.length,
        stream: part.stream,
        bytes: unseen.toString('base64'),
      });
      while (at - follower.got > WINDOW_BYTES && !signal.aborted) await this.#change();
    }
    signal.removeEventListener('abort', wake);
    if (signal.aborted) return;
    say({ type: 'exited', run: this.id, code: this.#stored.code });
    this.deliveredAt = performance.now();
  }

  remove(): void {
    rmSync(this.#directory, { recursive: true, force: true });
  }

  get #path(): string {
    return join(this.#directory, 'run.json');
  }

  /** It waits for a monitor that is there, and for none that is not. */
  async #pump(name: OutputStream, source: Readable, log: OutputLog): Promise<void> {
    const isAhead = ({ got, signal }: Follower) =>
      !signal.aborted && this.#stored.outputBytes - got > MOST_BEHIND_BYTES;
    try {
      for await (const bytes of source) {
        log.append(name, bytes);
        this.#stored.outputBytes += bytes.length;
        this.#changes.emit('change');
        while (this.#follower && isAhead(this.#follower)) await this.#change();
      }
    } catch {
      // Its reader has gone, and the command's writes now fail.
    }
  }

  #change(): Promise<unknown> {
    return once(this.#changes, 'change');
  }
}
