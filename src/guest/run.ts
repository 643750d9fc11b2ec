import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { constants, release } from 'node:os';
import type { Duplex, Readable, Writable } from 'node:stream';
import { messageOf } from '../errors.ts';
import type { Environment } from '../policy/environment.ts';
import { INSIDE } from '../policy/inside.ts';
import type { FromGuest, RunSpec, TerminalSize } from '../protocol/guest.ts';
import { killRun } from './processes.ts';
import { overSystem } from './system.ts';

/** What every run of a guest starts from. */
export interface RunContext {
  /** Holds `supervise.pl` and `enter.sh`. */
  directory: string;
  /** The image's variables. */
  env: Environment;
  /** Settles when the host's open ports are served on the loopback. */
  relaying: Promise<void>;
  say(message: FromGuest): void;
}

export interface RunStreams {
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
}

const CANNOT_START = 125;
const KILLED = 137;
const RELAY_PATIENCE_MS = 5_000;

/** One command, and the `supervise.pl` that looks after it. */
export class Run {
  /** Settles when the supervisor has gone and the outputs have ended. */
  readonly closed: Promise<void>;
  readonly #id: string;
  readonly #streams: RunStreams;
  readonly #context: RunContext;
  #supervisor: ChildProcessWithoutNullStreams | undefined;
  #control: Duplex | undefined;
  #killing: Promise<unknown> | undefined;
  #hasExited = false;

  constructor(spec: RunSpec, streams: RunStreams, context: RunContext) {
    this.#id = spec.id;
    this.#streams = streams;
    this.#context = context;
    this.closed = this.#supervise(spec)
      .catch((error) => {
        streams.stderr.write(`lea: the command cannot be started: ${messageOf(error)}.\n`);
        this.#exit(CANNOT_START);
      })
      .then(() => {
        streams.stdin.destroy();
        for (const output of [streams.stdout, streams.stderr]) output.end();
      });
  }

  signal(signal: NodeJS.Signals): void {
    if (signal === 'SIGKILL') {
      this.#kill();
      for (const output of [this.#streams.stdout, this.#streams.stderr]) output.destroy();
    } else if (signal in constants.signals) {
      this.#control?.write(`signal ${constants.signals[signal]}\n`);
      // It does not wait for the relays.
      this.#control?.uncork();
    }
  }

  resize(size: TerminalSize): void {
    this.#control?.write(`resize ${formatSize(size)}\n`);
  }

  async #supervise(spec: RunSpec): Promise<void> {
    const { directory, relaying } = this.#context;
    const orders = encodeRun(spec, this.#context);
    // The run's variables would steer Perl, outside Landlock, so they come with the orders.
    const supervisor = spawn(INSIDE.perl, ['-f', `${directory}/supervise.pl`, process.arch, release()], {
      env: {},
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
    const closed = new Promise((resolve, reject) => supervisor.on('error', reject).once('close', resolve));
    if (supervisor.pid === undefined) return void (await closed);
    const control = (supervisor.stdio[3] as Duplex).on('error', () => {});
    this.#supervisor = supervisor;
    this.#control = control;

    if (spec.env.LEA_AWAIT_RELAYS) {
      control.cork();
      const timer = setTimeout(() => control.uncork(), RELAY_PATIENCE_MS);
      void relaying.then(() => control.uncork()).then(() => clearTimeout(timer));
    }
    control.write(orders);
    this.#connect(supervisor);
    await this.#listen(control);
    if (!this.#hasExited) {
      // Without its supervisor a command has no streams, and nobody to see it end.
      await this.#kill();
      this.#exit(KILLED);
    }
    await closed;
  }

  /** The end of a reader is passed on, so that the writer gets its broken pipe. */
  #connect(supervisor: ChildProcessWithoutNullStreams): void {
    const { stdin, stdout, stderr } = this.#streams;
    stdin.pipe(supervisor.stdin).on('error', () => stdin.destroy());
    for (const [source, sink] of [
      [supervisor.stdout, stdout],
      [supervisor.stderr, stderr],
    ] as const) {
      source.on('error', () => {}).pipe(sink, { end: false });
      sink.once('close', () => source.destroy());
    }
  }

  #listen(control: Duplex): Promise<void> {
    let rest = '';
    control.setEncoding('latin1').on('data', (text: string) => {
      const lines = (rest + text).split('\n');
      rest = lines.pop() ?? '';
      for (const [type, code] of lines.map((line) => line.split(' '))) {
        if (type === 'exited') this.#exit(Number(code));
        else if (type === 'started' || type === 'suspended') this.#context.say({ type, run: this.#id });
      }
    });
    return new Promise((resolve) => control.once('end', resolve).once('close', resolve));
  }

  #kill(): Promise<unknown> {
    this.#killing ??= killRun(this.#id, this.#supervisor);
    return this.#killing;
  }

  #exit(code: number): void {
    if (!this.#hasExited) this.#context.say({ type: 'exited', run: this.#id, code });
    this.#hasExited = true;
  }
}

/** A length, then words with NUL between them. */
function encodeRun(spec: RunSpec, context: RunContext): Buffer {
  const { terminal, inheritance } = spec;
  const env = Object.entries({
    ...(terminal && { TERM: 'xterm' }),
    ...overSystem(context.env, spec.env, context.directory),
    LEA_RUN_ID: spec.id,
    LEA_NODE: process.execPath,
  });
  const inherited = inheritance ? [inheritance.niceness, ...inheritance.limits.flat()].join(' ') : '';
  const words = [
    ...[spec.umask, inherited, Number(spec.mergesOutput), terminal ? formatSize(terminal) : '', env.length].map(String),
    ...env.flat(),
    ...['/bin/sh', `${context.directory}/enter.sh`, ...spec.command],
  ];
  if (words.some((word) => word.includes('\0'))) throw new Error('an argument or a variable holds a NUL');
  const bytes = Buffer.from(`0000${words.join('\0')}`);
  bytes.writeUInt32BE(bytes.length - 4);
  return bytes;
}

function formatSize({ rows, columns }: TerminalSize): string {
  return `${rows} ${columns}`;
}
