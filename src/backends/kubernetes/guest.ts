import { type Duplex, duplexPair } from 'node:stream';
import { Channel } from '../../protocol/channel.ts';
import { type FromGuest, MAX_BYTES_TO_GUEST, type ToGuest } from '../../protocol/guest.ts';
import { KILLED } from '../../protocol/run-status.ts';
import type { FromSidecar, ToSidecar } from '../../protocol/sidecar.ts';
import { RemoteRun } from './remote-run.ts';
import type { SidecarLink } from './sidecar-link.ts';

/** To the monitor this is a guest, whose stream outlasts every connection to the pod. */
export class RemoteGuest {
  readonly stream: Duplex;
  /** Settles when the guest has gone, and all that its runs left has been passed on. */
  readonly closed: Promise<void>;
  hasJoined = false;
  readonly #channel: Channel<ToGuest, FromGuest>;
  readonly #runs = new Map<string, RemoteRun>();
  /** The runs of an earlier monitor that this one has yet to ask for, each with the count of its inputs. */
  readonly #unclaimed: Map<string, number>;
  /** What waits for a connection. */
  readonly #unsent: ToSidecar[] = [];
  readonly #explain: () => Promise<unknown>;
  #explained: Promise<unknown> | undefined;
  #link: SidecarLink | undefined;
  #ending = 0;
  #isUnwanted = false;
  #isGone = false;

  /** `explain` is awaited before the monitor hears of a loss that nobody asked for. */
  constructor(earlier: string[], explain: () => Promise<unknown>) {
    this.#explain = explain;
    const [theirs, ours] = duplexPair();
    this.stream = theirs.once('close', () => ours.destroy());
    this.#unclaimed = new Map(earlier.map((id) => [id, 0]));
    this.#channel = new Channel(ours, { parse: (value) => value as ToGuest, maxMessageBytes: MAX_BYTES_TO_GUEST });
    this.#channel.onMessage = (message) => this.#hearMonitor(message);
    this.closed = this.#channel.closed;
  }

  /** Settles once it has ended, however long the cluster is out of reach. */
  end(): Promise<void> {
    this.#isUnwanted = true;
    this.#send({ type: 'end' });
    return this.closed;
  }

  /** For when no sidecar can be had again. */
  giveUp(): void {
    this.#unclaimed.clear();
    this.#channel.close();
  }

  hear(message: FromSidecar, link: SidecarLink): void {
    const run = 'run' in message ? this.#runs.get(message.run) : undefined;
    switch (message.type) {
      case 'hello':
        for (const { id, inputs } of message.runs) if (this.#unclaimed.has(id)) this.#unclaimed.set(id, inputs);
        return this.#join(link);
      case 'output':
        return run?.write(message) === false ? link.close() : undefined;
      case 'taken':
        return run?.noteTaken(message.number);
      case 'exited':
        return void this.#finish(message.run, message.code);
      case 'gone':
        this.#isGone = true;
        return this.#closeIfOver();
      case 'beat':
        return;
      default:
        if (run && message.type === 'started') run.hasStarted = true;
        this.#channel.send(message);
    }
  }

  #join(link: SidecarLink): void {
    [this.#link, this.hasJoined] = [link, true];
    void link.closed.then(() => {
      if (this.#link === link) this.#link = undefined;
    });
    for (const run of this.#runs.values()) run.join();
    for (const message of this.#unsent.splice(0)) this.#send(message);
    if (this.#isUnwanted) this.#send({ type: 'end' });
  }

  /** A monitor that lets go ends these streams, which must not reach the runs. */
  #send(message: ToSidecar): void {
    if (!this.stream.destroyed) this.#link?.send(message);
  }

  #hearMonitor(message: ToGuest): void {
    if (message.type === 'start') return this.#start(message);
    const run = 'run' in message ? this.#runs.get(message.run) : undefined;
    if (run && message.type === 'signal') run.isKilled ||= message.signal === 'SIGKILL';
    if (this.#link) this.#send(message);
    else this.#unsent.push(message);
  }

  #start({ spec, streams }: Extract<ToGuest, { type: 'start' }>): void {
    const channel = this.#channel;
    const ends = {
      stdin: channel.readable(streams.stdin),
      stdout: channel.writable(streams.stdout),
      stderr: channel.writable(streams.stderr),
    };
    const run = new RemoteRun(spec, ends, this.#unclaimed.get(spec.id), (message) => this.#send(message));
    this.#runs.set(spec.id, run);
    this.#unclaimed.delete(spec.id);
    run.join();
  }

  /** Without a code, the run is lost with its guest, or else never reached the pod. */
  async #finish(id: string, code = this.#isGone ? undefined : KILLED): Promise<void> {
    const run = this.#runs.get(id);
    if (!run) return;
    this.#runs.delete(id);
    this.#ending++;
    if (code !== undefined) this.#channel.send({ type: 'exited', run: id, code });
    await run.end();
    this.#ending--;
    this.#closeIfOver();
  }

  #closeIfOver(): void {
    if (!this.#isGone || this.#runs.size + this.#unclaimed.size + this.#ending > 0) return;
    this.#explained ??= this.#isUnwanted ? Promise.resolve() : this.#explain();
    void this.#explained.then(() => this.#channel.close());
  }
}
