import type { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { RunSpec } from '../../protocol/guest.ts';
import type { OutputStream } from '../../protocol/output-log.ts';
import { type FromSidecar, type ToSidecar, WINDOW_BYTES } from '../../protocol/sidecar.ts';

const OUTPUTS = ['stdout', 'stderr'] as const;
/** A sidecar keeps to one window, give or take a message. */
const MOST_HELD_BYTES = 4 * WINDOW_BYTES;
const GAP = '\r\nlea: some output is missing here, since the pod keeps only the latest\r\n';

type Input = Extract<ToSidecar, { type: 'input' }>;
export type RunEnds = { stdin: Readable } & Record<OutputStream, Writable>;

/** One run's streams, across any number of connections to its sidecar. */
export class RemoteRun {
  hasStarted: boolean;
  isKilled = false;
  readonly #spec: RunSpec;
  readonly #ends: RunEnds;
  readonly #send: (message: ToSidecar) => void;
  readonly #untaken: Input[] = [];
  #inputs: number;
  #received = 0;
  #confirmed = 0;

  /** `inputs` is given for a run that an earlier monitor started. `send` may drop a message. */
  constructor(spec: RunSpec, ends: RunEnds, inputs: number | undefined, send: (message: ToSidecar) => void) {
    this.#spec = spec;
    this.#ends = ends;
    this.#send = send;
    this.hasStarted = inputs !== undefined;
    this.#inputs = inputs ?? 0;
    ends.stdin.on('data', (bytes: Buffer) => this.#give(bytes)).once('end', () => this.#give(undefined));
    for (const stream of OUTPUTS) {
      ends[stream].once('close', () => {
        if (!ends[stream].writableEnded) send({ type: 'close', run: spec.id, stream });
        this.#confirm();
      });
    }
  }

  /** At the start of each connection: says again whatever the last may have lost. */
  join(): void {
    const run = this.#spec.id;
    if (!this.hasStarted) this.#send({ type: 'start', spec: this.#spec });
    this.#send({ type: 'follow', run, from: this.#received });
    this.#confirmed = this.#received - this.#heldBytes;
    // Or each connection would add a window to what a slow reader has yet to take.
    if (this.#confirmed < this.#received) this.#send({ type: 'got', run, upTo: this.#confirmed });
    for (const input of this.#untaken) this.#send(input);
    for (const stream of OUTPUTS) if (this.#ends[stream].destroyed) this.#send({ type: 'close', run, stream });
    if (this.isKilled) this.#send({ type: 'signal', run, signal: 'SIGKILL' });
  }

  noteTaken(number: number): void {
    while ((this.#untaken[0]?.number ?? Number.POSITIVE_INFINITY) <= number) this.#untaken.shift();
    if (!this.#isFull) this.#ends.stdin.resume();
  }

  /** False if the sidecar has ignored its window. The next connection then asks for this output again. */
  write({ at, stream, bytes: encoded }: Extract<FromSidecar, { type: 'output' }>): boolean {
    if (this.#heldBytes > MOST_HELD_BYTES) return false;
    const bytes = Buffer.from(encoded, 'base64');
    if (at > this.#received) this.#ends.stderr.write(GAP);
    this.#received = at + bytes.length;
    if (bytes.length > 0) this.#ends[stream].write(bytes, () => this.#confirm());
    return true;
  }

  /** Settles when all its output has been passed on. */
  async end(): Promise<void> {
    this.#ends.stdin.destroy();
    await Promise.allSettled(OUTPUTS.map((stream) => finished(this.#ends[stream].end())));
  }

  get #heldBytes(): number {
    const open = OUTPUTS.map((stream) => this.#ends[stream]).filter(({ destroyed }) => !destroyed);
    return open.reduce((sum, { writableLength }) => sum + writableLength, 0);
  }

  get #isFull(): boolean {
    return this.#untaken.reduce((sum, { bytes = '' }) => sum + bytes.length, 0) > WINDOW_BYTES;
  }

  #give(bytes: Buffer | undefined): void {
    const input: Input = { type: 'input', run: this.#spec.id, number: this.#inputs++ };
    if (bytes) input.bytes = bytes.toString('base64');
    this.#untaken.push(input);
    this.#send(input);
    if (this.#isFull) this.#ends.stdin.pause();
  }

  /** In large steps, so that a keystroke costs one message. */
  #confirm(): void {
    const upTo = this.#received - this.#heldBytes;
    if (upTo - this.#confirmed < WINDOW_BYTES / 4) return;
    this.#confirmed = upTo;
    this.#send({ type: 'got', run: this.#spec.id, upTo });
  }
}
