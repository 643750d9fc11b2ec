import type { Readable } from 'node:stream';
import { LeaError } from '../errors.ts';
import { type FromMonitor, fromWire, type Request, STREAMS, type ToWatcher } from '../protocol/client.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import { dialMonitor, type MonitorChannel } from '../sandbox/monitor-socket.ts';
import type { Caller } from '../sandbox/target.ts';

const PATIENCE_MS = 10_000;

type Of<Type> = Extract<FromMonitor, { type: Type }>;
type Listener = Pick<Caller, 'report' | 'ask'> & { onWatched?(message: ToWatcher): void };

/** One request that a monitor has accepted, and its answers. */
export class Session {
  readonly channel: MonitorChannel;
  readonly stdout: Readable;
  readonly stderr: Readable;
  onSuspended = (_reset: string) => {};
  keepOnAbort = () => {};
  readonly #listener: Listener;
  readonly #heard = new Map<string, FromMonitor>();
  readonly #waiting = new Set<() => void>();
  /** What has been said since the exit, until the caller is ready for it. */
  #held: Of<'note' | 'warning' | 'ask'>[] | undefined;

  private constructor(channel: MonitorChannel, listener: Listener) {
    this.channel = channel;
    this.stdout = channel.readable(STREAMS.stdout);
    this.stderr = channel.readable(STREAMS.stderr);
    this.#listener = listener;
    channel.onMessage = (message) => this.#hear(message);
  }

  /** Undefined if no monitor took the request, which has then had no effect. */
  static async open(files: SandboxFiles, request: Request, listener: Listener, signal?: AbortSignal) {
    const channel = await dialMonitor(files);
    if (!channel) return undefined;
    const session = new Session(channel, listener);
    const abort = () => channel.destroy();
    signal?.addEventListener('abort', abort);
    session.keepOnAbort = () => signal?.removeEventListener('abort', abort);
    void channel.closed.then(session.keepOnAbort);
    if (signal?.aborted) abort();
    channel.send(request);
    const slow = `waiting for the monitor of ${files.id}; if it hangs, end it with: lea stop ${files.id}`;
    const patience = setTimeout(() => listener.report.warn(slow), PATIENCE_MS);
    const isAccepted = await Promise.race([session.peek('accepted'), channel.closed]).finally(() =>
      clearTimeout(patience),
    );
    return isAccepted || session.#heard.has('accepted') ? session : undefined;
  }

  /** Rejects with the monitor's error, and never settles if it hangs up without one. */
  peek<Type extends FromMonitor['type']>(type: Type): Promise<Of<Type>> {
    return new Promise((resolve, reject) => {
      const look = () => {
        const [message, failure] = [this.#heard.get(type), this.#heard.get('error')];
        if (message) resolve(message as Of<Type>);
        else if (failure?.type === 'error') reject(fromWire(failure.error));
      };
      this.#waiting.add(look);
      look();
    });
  }

  next<Type extends FromMonitor['type']>(type: Type): Promise<Of<Type>> {
    const lost = this.channel.closed.then(() => {
      throw new LeaError(
        "The sandbox's monitor has gone, and its runs with it.",
        'Run it again. The next lea clears up. On a cluster a run goes on: see lea ps',
      );
    });
    return Promise.race([this.peek(type), lost]);
  }

  async flush(): Promise<void> {
    await this.channel.closed;
    for (const message of this.#held?.splice(0) ?? []) this.#tell(message);
  }

  #hear(message: FromMonitor): void {
    if (message.type === 'suspended') return this.onSuspended(message.reset);
    if (message.type === 'draw' || message.type === 'typing') return this.#listener.onWatched?.(message);
    if ('text' in message) return this.#held ? void this.#held.push(message) : this.#tell(message);
    if (message.type === 'exited') this.#held = [];
    this.#heard.set(message.type, message);
    for (const look of this.#waiting) look();
  }

  #tell({ type, text }: Of<'note' | 'warning' | 'ask'>): void {
    const { report, ask } = this.#listener;
    if (type === 'ask') void ask?.(text).then((answer) => this.channel.send({ type: 'answer', text: answer }));
    else report[type === 'note' ? 'note' : 'warn'](text);
  }
}
