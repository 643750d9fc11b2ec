import { Duplex } from 'node:stream';
import type WebSocket from 'ws';
import { LeaError } from '../../errors.ts';
import { parseJson } from '../../policy/api/json.ts';
import { CHECK_CONNECTION, quoted, Unreachable } from './refusals.ts';

/** The first that can close stdin alone. Each message starts with the number of its channel. */
export const EXEC_PROTOCOL = 'v5.channel.k8s.io';
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3, close: 255 };

const PING_MS = 5_000;
/** How many pings may go unanswered. One waits behind the data before it, which a busy process is slow to take. */
const PATIENCE = { idle: 3, sending: 12 };
const BACKLOG_BYTES = 64 * 1024;
const MESSAGE_BYTES = 256 * 1024;
const STDERR_BYTES = 500;

/**
 * The stdin and stdout of a process in a pod. It ends if the process succeeds. Otherwise it fails, once its output has
 * been read: with the end of stderr, or with `Unreachable` if the connection was lost.
 */
export class ExecStream extends Duplex {
  readonly #socket: WebSocket;
  readonly #pod: string;
  readonly #pings: NodeJS.Timeout;
  #stderr = Buffer.alloc(0);
  #status = '';
  #failure: LeaError | undefined;
  #unanswered = 0;
  #sent = 0;
  #confirmed = 0;

  constructor(socket: WebSocket, pod: string) {
    super({ highWaterMark: BACKLOG_BYTES });
    this.#socket = socket;
    this.#pod = pod;
    this.#pings = setInterval(() => this.#ping(), PING_MS).unref();
    socket.on('message', (message: Buffer) => this.#receive(message));
    socket.on('pong', (sent) => {
      this.#unanswered = 0;
      this.#confirmed = Number(String(sent)) || this.#confirmed;
    });
    socket.on('error', () => socket.terminate()).on('close', () => this.#finish());
    // It can fail before its caller has had it.
    this.on('error', () => {}).on('end', () => this.destroy());
  }

  /** The end of what the process has said there. */
  get stderr(): string {
    return this.#stderr.toString();
  }

  override read(size?: number): unknown {
    const chunk = super.read(size);
    if (this.#failure && this.readableLength === 0) process.nextTick(() => this.destroy(this.#failure));
    return chunk;
  }

  override _read(): void {
    this.#socket.resume();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this.#send(Buffer.concat(chunks.map(({ chunk }) => chunk)), done);
  }

  override _final(done: () => void): void {
    this.#socket.send(Buffer.of(CHANNEL.close, CHANNEL.stdin), () => done());
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearInterval(this.#pings);
    this.#socket.terminate();
    done(error);
  }

  /** A write that fails is not reported here: the socket closes, and the status may still say why. */
  #send(bytes: Buffer, done: () => void): void {
    const part = bytes.subarray(0, MESSAGE_BYTES);
    this.#sent += part.length;
    this.#socket.send(Buffer.concat([Buffer.of(CHANNEL.stdin), part]), (error) =>
      error || part.length === bytes.length ? done() : this.#send(bytes.subarray(part.length), done),
    );
  }

  #receive(message: Buffer): void {
    this.#unanswered = 0;
    const bytes = message.subarray(1);
    if (bytes.length === 0) return;
    if (message[0] === CHANNEL.stdout && !this.push(bytes)) this.#socket.pause();
    if (message[0] === CHANNEL.stderr) this.#stderr = Buffer.concat([this.#stderr, bytes]).subarray(-STDERR_BYTES);
    if (message[0] === CHANNEL.status) this.#status = (this.#status + bytes).slice(0, BACKLOG_BYTES);
  }

  #ping(): void {
    const patience = this.#sent - this.#confirmed > BACKLOG_BYTES ? PATIENCE.sending : PATIENCE.idle;
    // No answer is heard while the reader is behind.
    if (!this.#socket.isPaused && this.#unanswered++ >= patience) this.#socket.terminate();
    else this.#socket.ping(String(this.#sent));
  }

  #finish(): void {
    clearInterval(this.#pings);
    const { status, reason, message } = Object(parseJson(this.#status));
    if (status === 'Success') {
      this.push(null);
      if (this.readableLength === 0) this.read(0);
      return;
    }
    this.#failure =
      reason === 'NonZeroExitCode'
        ? new LeaError(
            `lea's helper in the pod ${this.#pod} failed: ${quoted(this.stderr || String(message))}.`,
            'Try again.',
          )
        : new Unreachable(
            `The connection to the pod ${this.#pod} was lost${message ? `: ${quoted(String(message))}` : ''}.`,
            CHECK_CONNECTION,
          );
    if (this.readableLength === 0) this.destroy(this.#failure);
  }
}
