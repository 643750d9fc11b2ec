import { LeaError } from '../errors.ts';
import type { RunInfo } from '../protocol/proxy.ts';
import type { LaunchRequest } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { Attachment, type ClientChannel, reporterOn } from './attachment.ts';

/** The client that has asked for a launch, until its run has started. A queued run can do without it. */
export class Launcher {
  readonly caller: Caller;
  readonly request: LaunchRequest;
  /** Undefined if the run is to start detached. */
  owner: Attachment | undefined;
  /** The warnings that came when it had left. */
  readonly missed: string[] = [];
  readonly #channel: ClientChannel;
  readonly #gone = new AbortController();
  readonly #onQueued: (run: string) => void;
  #onHangUp = () => this.giveUp();
  #hasAnswered = false;

  constructor(channel: ClientChannel, request: LaunchRequest, onQueued: (run: string) => void) {
    const { env, cwd, paths, client, canAnswer, options } = request;
    const { note, warn } = reporterOn(channel);
    const report = { note, warn: (text: string) => (channel.isOpen ? warn(text) : void this.missed.push(text)) };
    this.caller = { env, cwd, paths, client, report, ...(canAnswer && { ask: (text) => this.#ask(text) }) };
    this.request = request;
    this.owner = options.detach ? undefined : new Attachment(channel, true);
    this.#channel = channel;
    this.#onQueued = onQueued;
    void channel.closed.then(() => this.#onHangUp());
  }

  /** Raised when the run is no longer wanted. */
  get gone(): AbortSignal {
    return this.#gone.signal;
  }

  giveUp(): void {
    this.#gone.abort(new LeaError('The launch was given up.', 'Run it again.'));
  }

  /** As `lea kill` and the stops do. */
  cancel(): void {
    this.#gone.abort(new LeaError('The run was cancelled while it was queued.', 'Run it again.'));
  }

  /** Says that the run has to wait. `keep` makes it a detached run: at once, or if its client goes and it may stay. */
  queue(run: RunInfo, why: string, keep: () => void): void {
    const channel = this.#channel;
    this.gone.throwIfAborted();
    this.#onQueued(run.id);
    // Nobody may be there by the time that it starts.
    delete this.caller.ask;
    if (!this.owner) {
      keep();
      this.#onHangUp = () => {};
      this.caller.report.note(why);
      return this.answer(run);
    }
    channel.onMessage = (message) => message.type === 'signal' && this.giveUp();
    channel.send({ type: 'queued' });
    this.caller.report.note(why);
    if (!this.request.survives) return;
    this.#onHangUp = () => {
      if (this.gone.aborted) return;
      try {
        keep();
        this.owner = undefined;
      } catch {
        this.giveUp();
      }
    };
  }

  /** From now on it is the run that minds its owner, or there will be no run. */
  handOver(): Attachment | undefined {
    this.#onHangUp = () => {};
    return this.owner;
  }

  /** Gives a detached run's id to its client, which then leaves. */
  answer({ id, hasTerminal }: Pick<RunInfo, 'id' | 'hasTerminal'>): void {
    if (this.owner || this.#hasAnswered) return;
    this.#hasAnswered = true;
    this.#channel.send({ type: 'started', run: id, hasTerminal });
    this.#channel.close();
  }

  #ask(text: string): Promise<string | undefined> {
    const channel = this.#channel;
    return new Promise((resolve) => {
      channel.onMessage = (message) => message.type === 'answer' && resolve(message.text);
      channel.send({ type: 'ask', text });
      void channel.closed.then(() => resolve(undefined));
    });
  }
}
