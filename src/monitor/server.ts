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
import { type CollectRequest, collectUnattended } from '../sandbox/remote.ts';
import type { LaunchRequest } from '../sandbox/resolve.ts';
import { isRemote, readState } from '../sandbox/state.ts';
import { audit, refusedLaunch } from '../supervision/audit/record.ts';
import { reportEarlier } from '../supervision/runs/notices.ts';
import { BUILD } from '../system/installation.ts';
import { splice } from '../system/splice.ts';
import { oneAtATime, waitUntil } from '../system/waiting.ts';
import { Attachment, type ClientChannel } from './attachment.ts';
import { Forwarder } from './forwarding.ts';
import { otherVersionError } from './in-use.ts';
import { type Launched, launch, type MonitorParts } from './launch.ts';
import { Launcher } from './launcher.ts';
import { QuestionWatch } from './questions.ts';
import { codeOfFailure } from './queueing.ts';
import { rejoin } from './rejoin.ts';
import { Sandbox } from './sandbox.ts';
import { TaskRuns } from './task-runs.ts';

const CATCHING_UP_MS = 10_000;

/** Answers the clients of one sandbox. */
export class Monitor {
  readonly #parts: MonitorParts;
  readonly #leave: () => void;
  readonly #clients = new Set<ClientChannel>();
  #launches = 0;
  readonly #inTurn = oneAtATime();
  readonly #runs = new Map<string, Launched>();
  /** `left` gives the exit code of one that did not start. */
  readonly #queued = new Map<string, { launcher: Launcher; left: Promise<number | undefined> }>();

  /** `leave` is called when there is nothing left to own: no sandbox, no run and no client. */
  constructor(files: SandboxFiles, leave: () => void) {
    const sandbox = new Sandbox(files, () => this.leaveIfDone());
    this.#parts = {
      sandbox,
      settings: new SettingsCache(),
      questions: new QuestionWatch(),
      forwarder: new Forwarder(sandbox),
      task: new TaskRuns(sandbox),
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
    if (this.#clients.size + this.#runs.size + this.#queued.size === 0 && this.#parts.sandbox.isAtRest) this.#leave();
  }

  /** Ends the sandbox, and so its runs, unless they are on a cluster. */
  async stop(): Promise<void> {
    if (isRemote(readState(this.#parts.sandbox.files))) return this.#leave();
    for (const { launcher } of this.#queued.values()) launcher.cancel();
    return this.#parts.sandbox.stop('monitor-ended');
  }

  async #answer(channel: ClientChannel, request: Request): Promise<void> {
    if (request.type === 'ping') return channel.close();
    if (request.type === 'launch' && request.build !== BUILD) return this.#makeWay(channel);
    if (request.protocol !== PROTOCOL) throw otherVersionError(this.#parts.sandbox.files);
    channel.send({ type: 'accepted' });
    if (request.type === 'launch') return this.#launch(channel, request.launch as LaunchRequest);
    if (request.type === 'connect') return this.#connect(channel, request.port);
    if (request.type === 'collect') return this.#collect(channel, request.collect as CollectRequest);

    const queued = this.#queued.get(request.run);
    if (request.type === 'kill') queued?.launcher.cancel();
    const code = queued && (await queued.left);
    if (code !== undefined) channel.send({ type: 'exited', code });
    const launched = this.#runs.get(request.run);
    // It has just ended, and the client has its record to go by.
    if (!launched) return channel.close();
    if (request.type === 'watch') return launched.run.hasExited ? channel.close() : launched.run.watch(channel);
    if (request.type === 'wait' || !launched.run.hasTerminal) this.#parts.questions.tell(channel);
    if (request.type === 'attach' && !launched.run.hasExited) {
      return launched.run.attach(new Attachment(channel, false), request.terminal, request.env);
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

  async #collect(channel: ClientChannel, { wanted, ...asker }: CollectRequest): Promise<void> {
    const { sandbox } = this.#parts;
    await this.#rejoin(asker);
    const launched = [...this.#runs.values()];
    if (wanted === 'end' || readState(sandbox.files).status === 'stopping') await sandbox.withdraw();
    else await sandbox.collect(wanted);
    // So that the client finds each run's output and exit written down.
    await waitUntil(() => launched.every(({ run }) => !run.isBehind), CATCHING_UP_MS);
    await Promise.all(launched.flatMap(({ run, finished }) => (run.hasExited || !sandbox.remote ? finished : [])));
    channel.send({ type: 'collected' });
    channel.close();
  }

  #rejoin(asker: Parameters<typeof rejoin>[1]): Promise<void> {
    return this.#inTurn(async () => {
      for (const launched of await rejoin(this.#parts, asker)) this.#follow(launched);
    });
  }

  #follow(launched: Launched): void {
    const { id } = launched.run;
    this.#runs.set(id, launched);
    void launched.finished.then(() => {
      this.#runs.delete(id);
      this.leaveIfDone();
    });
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
    let leaveQueue = (_code?: number) => {};
    const launcher: Launcher = new Launcher(channel, request, (id) => {
      const left = new Promise<number | undefined>((resolve) => {
        leaveQueue = (code) => {
          this.#queued.delete(id);
          resolve(code);
        };
      });
      this.#queued.set(id, { launcher, left });
    });
    this.#launches++;
    try {
      if (request.isAttended) await reportEarlier(launcher.caller);
      if (request.isAttended) collectUnattended(launcher.caller);
      await this.#rejoin(request);
      const launched = await launch(this.#parts, launcher);
      this.#follow(launched);
      leaveQueue();
      launcher.answer(launched.run);
    } catch (error) {
      // The launch's own error is the one to tell.
      await audit(request.paths, refusedLaunch(files.id, request.program.kind, error)).catch(() => {});
      leaveQueue(codeOfFailure(launcher, error));
      throw error;
    } finally {
      this.#launches--;
      this.leaveIfDone();
    }
  }
}
