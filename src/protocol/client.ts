import { type ErrorKind, fixFor, LeaError, messageOf, PolicyRefusal } from '../errors.ts';
import type { HostEnvironment } from '../policy/environment.ts';
import type { TerminalSize } from './guest.ts';

/*
 * The channel between a client and a sandbox's monitor, on the monitor's socket. A connection carries one request.
 *
 *   client                       monitor
 *      │ ─── launch, or attach ──► │
 *      │ ◄─────── accepted ────────│  without this, the client tries another monitor
 *      │ ◄── note, warning, ask ───│
 *      │ ◄─────── queued ──────────│  a task waits for its turn, and any signal gives the launch up
 *      │ ◄─────── started ─────────│
 *      │ ◄══ stdin, stdout, stderr ═► and signal, resize, suspended, resume, detach
 *      │ ◄── exited, or detached ──│
 *      │ ◄───── note, warning ─────│  refusals and risky changes, and then the monitor hangs up
 *
 * A failure at any point is one `error`. A client that hangs up on its own launch ends the run, unless that is
 * detached, or was launched to survive it.
 *
 * One who watches a run's terminal is not attached, and the run never waits for them.
 *
 *      │ ───────── watch ────────► │
 *      │ ◄───────── draw ──────────│  the whole screen, and then what has come since
 *      │ ───────── drawn ────────► │  without this, no other `draw` comes before the exit
 *      │ ◄──────── typing ───────► │  only while that is on do keys and pastes count
 *      │ ◄──────── exited ─────────│
 */

/** Rises when a message changes. Within it, a client of any build can attach, wait, kill and connect. */
export const PROTOCOL = 1;
export const STREAMS = { stdin: 0, stdout: 1, stderr: 2 };
/** Above the kernel's own limit on a command's arguments and variables. */
export const MAX_MESSAGE_BYTES = 16 << 20;

export type Request = {
  protocol: number;
} /** Only a monitor of the same build reads `launch`, which is a `LaunchRequest`. */ & (
  | { type: 'launch'; build: string; launch: unknown }
  /** `env` is given when a person is at the terminal, and leads to their clipboard. */
  | { type: 'attach'; run: string; terminal?: TerminalSize | undefined; env?: HostEnvironment | undefined }
  | { type: 'wait' | 'kill' | 'watch'; run: string }
  /** To a port of the sandbox's loopback, with stdin and stdout as the two directions. */
  | { type: 'connect'; port: number }
  /** For a sandbox on a cluster. `collect` is a `CollectRequest`. */
  | { type: 'collect'; collect: unknown }
  | { type: 'ping' }
);

export type FromWatcher =
  | { type: 'drawn' }
  /** With a size, which the run takes, it begins or goes on. Without one it ends. */
  | { type: 'typing'; size?: TerminalSize | undefined }
  | { type: 'keys' | 'paste'; input: string };

export type ToWatcher =
  /** With a size, it is the whole screen, for a terminal that has been reset. It holds no control string. */
  | { type: 'draw'; output: string; size?: TerminalSize | undefined }
  /** `isFull` if it ended because the run has not read what was typed. */
  | { type: 'typing'; isOn: boolean; isFull?: boolean };

export type ToMonitor =
  | Request
  | FromWatcher
  | { type: 'answer'; text?: string | undefined }
  | { type: 'signal'; signal: NodeJS.Signals }
  | { type: 'resize'; size: TerminalSize }
  /** After `suspended`. */
  | { type: 'resume' }
  | { type: 'detach' };

export type FromMonitor =
  | ToWatcher
  | { type: 'accepted' }
  | { type: 'connected' }
  | { type: 'collected' }
  | { type: 'queued' }
  | { type: 'note' | 'warning' | 'ask'; text: string }
  | { type: 'started'; run: string; hasTerminal: boolean }
  /** The command has been stopped, as by Ctrl-Z. `reset` gives the user's terminal back meanwhile. */
  | { type: 'suspended'; reset: string }
  | { type: 'detached' }
  | { type: 'exited'; code: number }
  | { type: 'error'; error: WireError };

export interface WireError {
  message: string;
  fix: string;
  kind: ErrorKind;
  refusal?: { code: string; rule: string };
}

/** Both ends are the user's own programs, so only the outline is checked. */
export function parseMessage<T>(value: unknown): T | undefined {
  return typeof Object(value).type === 'string' ? (value as T) : undefined;
}

export function toWire(error: unknown, env: HostEnvironment = {}): WireError {
  return {
    message: messageOf(error),
    fix: fixFor(error, Boolean(env.LEA_DEBUG)),
    kind: error instanceof LeaError ? error.kind : 'failure',
    ...(error instanceof PolicyRefusal && { refusal: { code: error.code, rule: error.rule } }),
  };
}

export function fromWire({ message, fix, kind, refusal }: WireError): LeaError {
  return refusal ? new PolicyRefusal(message, fix, refusal) : new LeaError(message, fix, kind);
}
