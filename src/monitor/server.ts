import type { Socket } from 'node:net';
import { SettingsCache } from '../config/load.ts';
import { LeaError } from '../errors.ts';
import { Channel } from '../protocol/channel.ts';
import {
  MAX_MESSAGE_BYTES,
  PROTOCOL,
  parseMessage,
  type Request,
  STREAMS,
  type ToMonitor,
  toWire,
} from '../protocol/client.ts';
import type { SandboxFiles } from '../sandbox/identity.ts';
import type { LaunchRequest } from '../sandbox/resolve.ts';
import type { Caller } from '../sandbox/target.ts';
import { audit, refusedLaunch } from '../supervision/audit/record.ts';
import { reportEarlier } from '../supervision/runs/notices.ts';
import { BUILD } from '../system/installation.ts';
import { splice } from '../system/splice.ts';
import { Attachment, type ClientChannel, reporterOn } from './attachment.ts';
import { Forwarder } from './forwarding.ts';
import { type Launched, launch, type MonitorParts } from './launch.ts';
import { QuestionWatch } from './questions.ts';
import { otherVersionError, Sandbox } from './sandbox.ts';

/** Answers the clients of one sandbox. */
export class Monitor {
  readonly #parts: MonitorParts;
  readonly #leave: () => void;
  readonly #clients = new Set<ClientChannel>();
  #launches = 0;
  readonly #runs = new Map<string, Launched>();

  /** `leave` is called when there is nothing left to own: no sandbox, no run and no client. */
  constructor(files: SandboxFiles, leave: () => void) {
    const sandbox = new Sandbox(files, () => this.leaveIfDone());
    this.#parts = {
      sandbox,
      settings: new SettingsCache(),
      questions: new QuestionWatch(),
      forwarder: new Forwarder(sandbox),
    };
    this.#leave = leave;
  }

  accept(socket: Socket): void {
    const channel: ClientChannel = new Channel(socket, {
      parse: parseMessage<ToMonitor>,
      maxMessageBytes: MAX_MESSAGE_BYTES,
    });
    this.#clients.add(channel);
    void channel.closed.then(() => {
      this.#clients.delete(channel);
      this.leaveIfDone();
    });
    channel.onMessage = (request) => {
      channel.onMessage = () => {};
      this.#answer(channel, request as Request).catch((error) => {
        channel.send({
          type: 'error',
          error: toWire(error, request.type === 'launch' ? Object(request.launch).env : {}),
        });
        channel.close();
      });
    };
  }

  leaveIfDone(): void {
    if (this.#clients.size + this.#runs.size === 0 && this.#parts.sandbox.isAtRest) this.#leave();
  }

  /** Ends the sandbox, and so its runs. */
  stop(): Promise<void> {
    return this.#parts.sandbox.stop('monitor-ended');
  }

  async #answer(channel: ClientChannel, request: Request): Promise<void> {
    if (request.type === 'ping') return channel.close();
    if (request.type === 'launch' && request.build !== BUILD) return this.#makeWay(channel);
    if (request.protocol !== PROTOCOL) throw otherVersionError(this.#parts.sandbox.files);
    channel.send({ type: 'accepted' });
    if (request.type === 'launch') return this.#launch(channel, request.launch as LaunchRequest);
    if (request.type === 'connect') return this.#connect(channel, request.port);

    const launched = this.#runs.get(request.run);
    // It has just ended, and the client has its record to go by.
    if (!launched) return channel.close();
    if (request.type === 'wait' || !launched.run.hasTerminal) this.#parts.questions.tell(channel);
    if (request.type === 'attach' && !launched.run.hasExited) {
      return launched.run.attach(new Attachment(channel, false), request.terminal);
    }
    if (request.type === 'kill') await launched.run.terminate();
    channel.send({ type: 'exited', code: await launched.finished });
    channel.close();
  }

  async #connect(channel: ClientChannel, port: number): Promise<void> {
    const client = channel.duplex(STREAMS.stdin, STREAMS.stdout);
    const server = await this.#parts.forwarder.dial(port).catch(() => {
      throw new LeaError(`nothing in the sandbox listens on port ${port}`, 'Start its server.');
    });
    channel.send({ type: 'connected' });
    splice(client, server);
  }

  /** Another version's launch must be served by its own code, so this monitor leaves if it can. */
  async #makeWay(channel: ClientChannel): Promise<void> {
    const { sandbox } = this.#parts;
    // A launch may be building, or waiting for an answer, for longer than the other would keep trying.
    if (this.#launches === 0) await sandbox.stop('upgraded', { unlessBusy: true });
    if (this.#launches > 0 || sandbox.isBusy) throw otherVersionError(sandbox.files);
    channel.close();
  }

  async #launch(channel: ClientChannel, request: LaunchRequest): Promise<void> {
    const { files } = this.#parts.sandbox;
    const caller = callerOf(channel, request);
    const gone = new AbortController();
    void channel.closed.then(() => gone.abort(new LeaError('The launch was given up.', 'Run it again.')));
    const owner = request.options.detach ? undefined : new Attachment(channel, true);
    this.#launches++;
    try {
      if (request.isAttended) await reportEarlier(caller);
      const launched = await launch(this.#parts, caller, request, owner, gone.signal);
      const { id, hasTerminal } = launched.run;
      this.#runs.set(id, launched);
      void launched.finished.then(() => {
        this.#runs.delete(id);
        this.leaveIfDone();
      });
      if (owner) return;
      channel.send({ type: 'started', run: id, hasTerminal });
      channel.close();
    } catch (error) {
      // The launch's own error is the one to tell.
      await audit(caller.paths, refusedLaunch(files.id, request.program.kind, error)).catch(() => {});
      throw error;
    } finally {
      this.#launches--;
    }
  }
}

function callerOf(channel: ClientChannel, { env, cwd, paths, client, canAnswer }: LaunchRequest): Caller {
  const ask = (text: string) =>
    new Promise<string | undefined>((resolve) => {
      channel.onMessage = (message) => message.type === 'answer' && resolve(message.text);
      channel.send({ type: 'ask', text });
      void channel.closed.then(() => resolve(undefined));
    });
  return { env, cwd, paths, client, report: reporterOn(channel), ...(canAnswer && { ask }) };
}
