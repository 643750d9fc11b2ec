import { lstatSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { Channel } from '../protocol/channel.ts';
import {
  type FromGuest,
  MAX_BYTES_FROM_GUEST,
  MAX_BYTES_TO_GUEST,
  parseFromGuest,
  type RunSpec,
  type ToGuest,
} from '../protocol/guest.ts';
import { BROKEN_MS, type FromSidecar, SIDECAR_PROTOCOL, type ToSidecar } from '../protocol/sidecar.ts';
import { namesIn } from '../system/files.ts';
import { KeptRun } from './kept-run.ts';

/** Long enough for a monitor to have written down what it was told. */
const DELIVERED_MS = 60_000;
/** For a monitor that is still sending files, or has just been started again. */
const LEAST_IDLE_MS = 120_000;

export interface SidecarContext {
  volume: string;
  /** The image's agents. */
  stock: string;
  /** How long runs go on without a word from a monitor. */
  deadlineMs: number;
  /** Undefined in a pod that only reads what an earlier one has left. */
  awaitGuest: (() => Promise<Duplex>) | undefined;
  now(): number;
}

interface Monitor {
  channel: Channel<ToSidecar, FromSidecar>;
  gone: AbortSignal;
}

/** Stands between the guest and whichever monitor is there, so that runs go on while none is. */
export class Sidecar {
  readonly #context: SidecarContext;
  readonly #runs = new Map<string, KeptRun>();
  readonly #exits = new Map<string, (code: number | undefined) => void>();
  #state: 'closed' | 'opening' | 'ready' | 'gone';
  #guest: Channel<FromGuest, ToGuest> | undefined;
  #monitor: Monitor | undefined;
  #nextStream = 0;
  #idleMs = Number.POSITIVE_INFINITY;
  #heardAt: number;
  #workedAt: number;

  constructor(context: SidecarContext) {
    this.#context = context;
    this.#state = context.awaitGuest ? 'closed' : 'gone';
    this.#heardAt = this.#workedAt = context.now();
    for (const id of namesIn(this.#directory)) this.#runs.set(id, new KeptRun(this.#directory, id));
  }

  /** It takes the place of any earlier one. */
  accept(stream: Duplex): void {
    this.#monitor?.channel.destroy();
    const parse = (value: unknown) => value as ToSidecar | undefined;
    const channel = new Channel<ToSidecar, FromSidecar>(stream, { parse, maxMessageBytes: MAX_BYTES_TO_GUEST });
    const leaving = new AbortController();
    const monitor = { channel, gone: leaving.signal };
    void channel.closed.then(() => leaving.abort());
    channel.onMessage = (message) => this.#hear(monitor, message);
    [this.#monitor, this.#heardAt] = [monitor, this.#context.now()];
    const runs = [...this.#runs.values()].map(({ summary }) => summary);
    this.#say({ type: 'hello', protocol: SIDECAR_PROTOCOL, runs, stock: namesIn(this.#context.stock) });
    if (this.#state === 'ready' || this.#state === 'gone') this.#say({ type: this.#state });
  }

  /** To be called often. Tells whether the pod has anything left to wait for. */
  look(): boolean {
    const { deadlineMs, now } = this.#context;
    const silentMs = now() - this.#heardAt;
    if (silentMs > BROKEN_MS) this.#monitor?.channel.destroy();
    if (silentMs > deadlineMs) this.end();
    if ([...this.#runs.values()].some(({ isOver }) => !isOver)) {
      this.#workedAt = now();
      return true;
    }
    const patienceMs = this.#state === 'gone' ? LEAST_IDLE_MS : Math.max(this.#idleMs, LEAST_IDLE_MS);
    return silentMs <= deadlineMs && Math.min(silentMs, now() - this.#workedAt) <= patienceMs;
  }

  /** The container's first process exits when this connection ends, and Linux then ends the rest. */
  end(): void {
    if (this.#guest) this.#guest.destroy();
    else this.#lose();
  }

  get #directory(): string {
    return join(this.#context.volume, 'runs');
  }

  #say(message: FromSidecar): void {
    this.#monitor?.channel.send(message);
  }

  #hear({ channel, gone }: Monitor, message: ToSidecar): void {
    this.#heardAt = this.#context.now();
    const say = (answer: FromSidecar) => channel.send(answer);
    const run = 'run' in message ? this.#runs.get(message.run) : undefined;
    switch (message.type) {
      case 'open':
        return void this.#open(message);
      case 'start':
        return this.#start(message.spec);
      case 'follow':
        if (!run) return say({ type: 'exited', run: message.run });
        if (run.hasStarted) say({ type: 'started', run: run.id });
        return void run.follow(message.from, say, gone);
      case 'got':
        return run?.noteGot(message.upTo);
      case 'input': {
        const bytes = message.bytes === undefined ? undefined : Buffer.from(message.bytes, 'base64');
        return run?.take(message.number, bytes, () => say({ type: 'taken', run: run.id, number: message.number }));
      }
      case 'close':
        return run?.close(message.stream);
      case 'end':
        return this.end();
      case 'beat':
        return say(message);
      default:
        if (message.type === 'resize') run?.resize(message.size);
        this.#guest?.send(message);
    }
  }

  async #open({ files, idleSeconds }: Extract<ToSidecar, { type: 'open' }>): Promise<void> {
    const { volume, stock, awaitGuest } = this.#context;
    if (this.#state !== 'closed' || !awaitGuest) return;
    [this.#state, this.#idleMs] = ['opening', idleSeconds * 1000];
    // A monitor starts a pod only once it has collected all of the last one's.
    for (const run of this.#runs.values()) this.#forget(run);
    // In place, since each is mounted.
    for (const [name, content] of Object.entries(files)) writeFileSync(join(volume, 'system', name), content, 'base64');
    linkStock(stock, join(volume, 'agents'));
    const stream = await awaitGuest();
    if (this.#state !== 'opening') return void stream.destroy();
    this.#guest = new Channel(stream, { parse: parseFromGuest, maxMessageBytes: MAX_BYTES_FROM_GUEST });
    this.#guest.onMessage = (message) => this.#hearGuest(message);
    await this.#guest.closed;
    this.#lose();
  }

  #hearGuest(message: FromGuest): void {
    if (message.type === 'exited') return this.#exits.get(message.run)?.(message.code);
    if (message.type === 'ready') this.#state = 'ready';
    const run = 'run' in message ? this.#runs.get(message.run) : undefined;
    if (run && message.type === 'started') run.hasStarted = true;
    const isAlone = !this.#monitor?.channel.isOpen;
    // Nobody is there to let it go on.
    if (run && message.type === 'suspended' && isAlone)
      this.#guest?.send({ type: 'signal', run: run.id, signal: 'SIGCONT' });
    // A sandbox chooses how much its guest says, and must not be able to break the connection by that.
    if (!this.#monitor?.channel.isCongested) this.#say(message);
  }

  #start(spec: RunSpec): void {
    const guest = this.#guest;
    if (this.#runs.has(spec.id) || !guest?.isOpen) return;
    for (const old of this.#runs.values()) {
      if (performance.now() - (old.deliveredAt ?? Number.POSITIVE_INFINITY) > DELIVERED_MS) this.#forget(old);
    }
    const ids = { stdin: this.#nextStream++, stdout: this.#nextStream++, stderr: this.#nextStream++ };
    const streams = {
      stdin: guest.writable(ids.stdin),
      stdout: guest.readable(ids.stdout),
      stderr: guest.readable(ids.stderr),
    };
    const run = new KeptRun(this.#directory, spec.id);
    run.resize(spec.terminal);
    this.#runs.set(spec.id, run);
    const exit = new Promise<number | undefined>((resolve) => this.#exits.set(spec.id, resolve));
    void run.keep(streams, exit).then(() => {
      this.#exits.delete(spec.id);
      // What the last run has left behind must not go on because no monitor is there to ask.
      if (this.#exits.size === 0 && !this.#monitor?.channel.isOpen) guest.send({ type: 'sweep' });
    });
    guest.send({ type: 'start', spec, streams: ids });
  }

  #forget(run: KeptRun): void {
    run.remove();
    this.#runs.delete(run.id);
  }

  #lose(): void {
    this.#state = 'gone';
    for (const exit of this.#exits.values()) exit(undefined);
    this.#say({ type: 'gone' });
  }
}

/** Shows the image's agents in the store, beside those that a monitor has sent. */
function linkStock(stock: string, store: string): void {
  mkdirSync(store, { recursive: true });
  for (const entry of namesIn(store)) {
    if (lstatSync(join(store, entry)).isSymbolicLink()) rmSync(join(store, entry));
  }
  for (const entry of namesIn(stock)) {
    rmSync(join(store, entry), { recursive: true, force: true });
    symlinkSync(join(stock, entry), join(store, entry));
  }
}
