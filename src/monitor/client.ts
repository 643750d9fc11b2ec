import { fstatSync } from 'node:fs';
import type { Duplex, Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { LeaError } from '../errors.ts';
import type { HostEnvironment } from '../policy/environment.ts';
import { type FromWatcher, PROTOCOL, type Request, STREAMS, type ToWatcher } from '../protocol/client.ts';
import type { TerminalSize } from '../protocol/guest.ts';
import { findWorkspace, type SandboxFiles, sandboxFiles, sandboxId } from '../sandbox/identity.ts';
import { startMonitor } from '../sandbox/monitor-socket.ts';
import type { Program, RunOptions } from '../sandbox/program.ts';
import type { LaunchRequest } from '../sandbox/resolve.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import { ownInheritance } from '../system/inheritance.ts';
import { BUILD, thisClient } from '../system/installation.ts';
import type { Reporter } from '../system/reporter.ts';
import { Session } from './session.ts';

/* The client's end of a monitor's socket. Every launch loads this, so it imports nothing heavy. */

const START_MS = 30_000;

export interface RunStreams {
  stdin: Readable;
  stdout: Writable;
  stderr: Writable;
  /** Given when the command should have a terminal. */
  terminal?: TerminalSize | undefined;
}

export interface LaunchExtras {
  /** Without streams, the run is detached, and this gives it a terminal. */
  terminal?: TerminalSize | undefined;
  /** A person is there, who should hear of earlier runs. */
  isAttended?: boolean;
  /** Gives the launch up, as long as its run has not started. */
  signal?: AbortSignal;
  /** If this process goes, the run goes on detached. */
  survives?: boolean;
  /** Told if the run has to wait for its task's turn, with what gives it up even if it `survives`. */
  onQueued?(giveUp: () => void): void;
}

/** A run that this process is attached to. */
export interface AttachedRun {
  id: string;
  /** It has a terminal of its own, never the caller's, so the caller must pass every key on. */
  hasTerminal: boolean;
  /** The exit code, or 128 plus the number of a signal, once all output has been passed on. */
  exit: Promise<number | 'detached'>;
  /** Settles when the monitor has cleared the run away and said all that it has to. */
  finish(): Promise<void>;
  signal(signal: NodeJS.Signals): void;
  resize(size: TerminalSize): void;
  detach(): void;
  /** Told when Ctrl-Z has stopped the command, with what gives the terminal back. `resume` lets it go on. */
  onSuspended(reset: string): void;
  resume(): void;
}

/** Starts a program in its workspace's sandbox, on these streams. */
export async function launch(
  caller: Caller,
  options: SandboxOptions & RunOptions,
  program: Program,
  streams: RunStreams,
  extras: LaunchExtras = {},
): Promise<AttachedRun> {
  const { stdout, stderr, terminal } = streams;
  const screens = [stdout, stderr].flatMap((stream, at) => ('isTTY' in stream && stream.isTTY ? at + 1 : []));
  const outputs = { terminal, screens, mergesOutput: isOnePlace(stdout, stderr) };
  const { onQueued, ...rest } = extras;
  const session = await requestLaunch(caller, { ...options, detach: false }, program, { ...rest, ...outputs });
  const giveUp = () => session.channel.send({ type: 'signal', signal: 'SIGKILL' });
  session.peek('queued').then(
    () => onQueued?.(giveUp),
    () => {},
  );
  return connect(session, streams);
}

/** Starts a run that outlives this process. Gives its id, once it has started or been queued. */
export async function launchDetached(
  caller: Caller,
  options: SandboxOptions & RunOptions,
  program: Program,
  extras: LaunchExtras = {},
): Promise<string> {
  const outputs = { screens: extras.terminal ? [1, 2] : [], mergesOutput: false };
  const session = await requestLaunch(caller, { ...options, detach: true }, program, { ...extras, ...outputs });
  const { run } = await session.next('started');
  await session.channel.closed;
  return run;
}

/** Undefined if the run is over. With `env`, a person is there, who can paste images. */
export async function attach(
  files: SandboxFiles,
  run: string,
  streams: RunStreams,
  report: Reporter,
  env?: HostEnvironment,
): Promise<AttachedRun | undefined> {
  const session = await Session.open(
    files,
    { type: 'attach', protocol: PROTOCOL, run, terminal: streams.terminal, env },
    { report },
  );
  const isOver = await Promise.race([session?.channel.closed.then(() => true) ?? true, session?.peek('started')]);
  return session && isOver !== true ? connect(session, streams) : undefined;
}

/** Watches a run's terminal until `signal`. Undefined if no monitor answers, and so is `exit` if it ends with no code. */
export async function watchRun(
  files: SandboxFiles,
  run: string,
  listener: { report: Reporter; onWatched(message: ToWatcher): void },
  signal: AbortSignal,
): Promise<{ send(message: FromWatcher): void; exit: Promise<number | undefined> } | undefined> {
  const session = await Session.open(files, { type: 'watch', protocol: PROTOCOL, run }, listener, signal);
  if (!session) return undefined;
  const exit = Promise.race([session.peek('exited'), session.channel.closed]).then((exited) => exited?.code);
  return { send: (message) => session.channel.send(message), exit };
}

/** Waits until a run has been cleared away, having first ended it if so asked. Undefined if no monitor knows it. */
export async function awaitRun(
  files: SandboxFiles,
  type: 'wait' | 'kill',
  run: string,
  report: Reporter,
  signal?: AbortSignal,
): Promise<number | undefined> {
  const session = await Session.open(files, { type, protocol: PROTOCOL, run }, { report }, signal);
  const exited = await session?.next('exited').catch(() => signal?.throwIfAborted());
  return exited?.code;
}

/** A connection to a port of the sandbox's loopback. Undefined if the sandbox has stopped. */
export async function connectPort(files: SandboxFiles, port: number, report: Reporter): Promise<Duplex | undefined> {
  const session = await Session.open(files, { type: 'connect', protocol: PROTOCOL, port }, { report });
  await session?.next('connected');
  return session?.channel.duplex(session.stdout, STREAMS.stdin);
}

async function requestLaunch(
  caller: Caller,
  options: SandboxOptions & RunOptions,
  program: Program,
  {
    signal,
    isAttended = false,
    survives = false,
    ...outputs
  }: LaunchExtras & Pick<LaunchRequest, 'screens' | 'mergesOutput'>,
): Promise<Session> {
  const { env, paths } = caller;
  const workspace = findWorkspace(caller, options.workspace);
  const cwd = directoryOf(caller, workspace);
  const files = sandboxFiles(paths, sandboxId(workspace, options.task));
  const facts = {
    env,
    cwd,
    paths,
    client: thisClient(),
    umask: process.umask(),
    inheritance: ownInheritance(),
    isAttended,
    survives,
    canAnswer: Boolean(caller.ask),
  };
  const launch: LaunchRequest = { ...facts, ...outputs, options: { ...options, workspace }, program };
  const request: Request = { type: 'launch', protocol: PROTOCOL, build: BUILD, launch };
  // A monitor may be leaving just now, or may have made way for this version.
  for (let tries = 0, start = Date.now(); Date.now() - start < START_MS; tries++) {
    const session = await Session.open(files, request, caller, signal);
    if (session) return session;
    signal?.throwIfAborted();
    if (tries > 1) await sleep(Math.min(20 * tries, 200));
    await startMonitor(paths.state, files);
  }
  throw new LeaError(
    `The monitor of ${files.id} does not start.`,
    `Run lea stop and try again. If it persists, see ${files.monitorLog}`,
  );
}

/** With an absolute `--workspace`, a launch needs no current directory. */
function directoryOf(caller: Caller, workspace: string): string {
  try {
    return caller.cwd;
  } catch {
    return workspace;
  }
}

async function connect(session: Session, streams: RunStreams): Promise<AttachedRun> {
  const { channel } = session;
  const { run: id, hasTerminal } = await session.next('started');
  session.keepOnAbort();
  const input = streams.stdin.pipe(channel.writable(STREAMS.stdin));
  const copied = Promise.all([copy(session.stdout, streams.stdout), copy(session.stderr, streams.stderr)]);
  const end = Promise.race([
    session.next('exited').then(({ code }) => code),
    session.next('detached').then(({ type }) => type),
  ]);
  const run: AttachedRun = {
    id,
    hasTerminal,
    exit: end.finally(() => copied).finally(() => streams.stdin.unpipe(input)),
    // What the monitor says after the exit is for a terminal that has been given back.
    finish: () => session.flush(),
    signal: (signal) => channel.send({ type: 'signal', signal }),
    resize: (size) => channel.send({ type: 'resize', size }),
    detach: () => channel.send({ type: 'detach' }),
    resume: () => channel.send({ type: 'resume' }),
    onSuspended: () => run.resume(),
  };
  session.onSuspended = (reset) => run.onSuspended(reset);
  return run;
}

/** When the reader has gone, the command's writes fail, as they would outside. */
function copy(source: Readable, sink: Writable): Promise<unknown> {
  const cancel = () => source.destroy();
  sink.on('error', cancel);
  source.pipe(sink, { end: false });
  return new Promise((resolve) => source.once('close', resolve)).finally(() => sink.off('error', cancel));
}

function isOnePlace(...streams: Writable[]): boolean {
  const [one, other] = streams.map((stream) =>
    'fd' in stream && typeof stream.fd === 'number' ? fstatSync(stream.fd) : undefined,
  );
  return one !== undefined && one.ino !== 0 && one.dev === other?.dev && one.ino === other.ino;
}
