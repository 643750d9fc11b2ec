import type { Readable, Writable } from 'node:stream';
import type { GuestProcess } from '../backends/backend.ts';
import { Channel } from '../protocol/channel.ts';
import { type FromGuest, MAX_BYTES_FROM_GUEST, parseFromGuest, type RunSpec, type ToGuest } from '../protocol/guest.ts';
import { waitUntil, within } from '../system/waiting.ts';

const SWEEP_MS = 5_000;
const STORE_MS = 10_000;
/** Long, since a busy sandbox slows its guest, and ending that ends its runs. */
const PING_MS = 10_000;
/** For the init to notice what the sweep has killed. */
const REAPING_MS = 1_000;

/** A command, as its guest presents it. */
export interface GuestRun {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** False if the guest went first. */
  started: Promise<boolean>;
  /** Undefined if the guest went first. */
  exit: Promise<number | undefined>;
}

interface Listener {
  started(hasStarted: boolean): void;
  suspended(): void;
  exited(code: number | undefined): void;
}

/** The monitor's end of the channel to one guest. */
export class Guest {
  readonly process: GuestProcess;
  /** False if it went first. */
  readonly ready: Promise<boolean>;
  readonly closed: Promise<void>;
  /** Why it has gone, unless its sandbox was stopped: it was ended for not obeying, or went by itself. */
  fault: 'hung' | 'died' | undefined;
  /** Whether it had a connection to the proxy, when it last answered a ping. */
  hasProxy = false;
  /** Whether an agent, or something that one has started, may be running in it. */
  hasAgent = false;
  readonly #channel: Channel<FromGuest, ToGuest>;
  readonly #listeners = new Map<string, Listener>();
  /** For each file on its way, in order. */
  readonly #onStored: ((isStored: boolean) => void)[] = [];
  #nextStream = 0;
  #onClosed = () => {};
  readonly #onAnswer = { swept() {}, pong() {} };

  constructor(process: GuestProcess) {
    this.process = process;
    this.#channel = new Channel(process.stream, { parse: parseFromGuest, maxMessageBytes: MAX_BYTES_FROM_GUEST });
    this.closed = this.#channel.closed;
    this.ready = new Promise((resolve) => {
      this.#channel.onMessage = (message) => (message.type === 'ready' ? resolve(true) : this.#hear(message));
      void this.closed.then(() => {
        resolve(false);
        this.#onClosed();
        for (const listener of this.#listeners.values()) listener.exited(undefined);
      });
    });
  }

  get isOpen(): boolean {
    return this.#channel.isOpen;
  }

  send(message: ToGuest): void {
    this.#channel.send(message);
  }

  start(spec: RunSpec, suspended: () => void): GuestRun {
    const streams = { stdin: this.#nextStream++, stdout: this.#nextStream++, stderr: this.#nextStream++ };
    const channel = this.#channel;
    const ends = {
      stdin: channel.writable(streams.stdin),
      stdout: channel.readable(streams.stdout),
      stderr: channel.readable(streams.stderr),
    };
    const listener: Listener = { started() {}, suspended, exited() {} };
    const started = new Promise<boolean>((resolve) => {
      listener.started = resolve;
    });
    const exit = new Promise<number | undefined>((resolve) => {
      listener.exited = (code) => {
        this.#listeners.delete(spec.id);
        listener.started(code !== undefined);
        resolve(code);
      };
    });
    this.#listeners.set(spec.id, listener);
    if (this.isOpen) this.send({ type: 'start', spec, streams });
    else listener.exited(undefined);
    return { ...ends, started, exit };
  }

  /** Has the guest make a file. Tells whether it says that it did. */
  async store(path: string, bytes: Buffer): Promise<boolean> {
    // Files must not gather for a guest that takes none.
    if (!this.isOpen || this.#onStored.length > 1) return false;
    const stored = new Promise<boolean>((resolve) => this.#onStored.push(resolve));
    this.send({ type: 'store', path, content: bytes.toString('base64') });
    return (await within(STORE_MS, stored)) === true;
  }

  /** Has the guest end what runs have left behind, which keeps the sandbox warm. Tells whether the host sees that it did. */
  async sweep(): Promise<boolean> {
    const says = await this.#ask('sweep', 'swept', SWEEP_MS);
    const isAlone = says && (await waitUntil(() => this.process.isAlone(), REAPING_MS).catch(() => false));
    if (isAlone) this.hasAgent = false;
    return isAlone;
  }

  async endIfHung(): Promise<void> {
    if (!(await this.#ask('ping', 'pong', PING_MS)) && this.isOpen) await this.endAsHung();
  }

  async endAsHung(): Promise<void> {
    this.fault = 'hung';
    await this.end().catch(() => {});
  }

  /** Without its help. */
  async end(): Promise<void> {
    try {
      await this.process.end();
    } finally {
      this.#channel.destroy();
    }
  }

  hangUp(): void {
    this.#channel.destroy();
  }

  /** One question at a time. Tells whether it was answered. */
  async #ask(type: 'sweep' | 'ping', answer: 'swept' | 'pong', timeoutMs: number): Promise<boolean> {
    const answered = new Promise<boolean>((resolve) => {
      this.#onAnswer[answer] = () => resolve(true);
      this.#onClosed = () => resolve(false);
    });
    this.send({ type });
    return this.isOpen && (await within(timeoutMs, answered)) === true;
  }

  #hear(message: Exclude<FromGuest, { type: 'ready' }>): void {
    if (message.type === 'stored') return this.#onStored.shift()?.(message.isStored);
    if (message.type === 'pong') this.hasProxy = message.hasProxy;
    if (!('run' in message)) return this.#onAnswer[message.type]();
    const listener = this.#listeners.get(message.run);
    if (message.type === 'started') listener?.started(true);
    else if (message.type === 'suspended') listener?.suspended();
    else listener?.exited(message.code);
  }
}
