import type { Socket } from 'node:net';
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { waitUntil } from '../../system/waiting.ts';
import type { RunningCommand, RunSpec, RunStreams } from '../backend.ts';
import { fixForMissing } from '../image.ts';
import type { Engine } from './engine.ts';
import { closed, copyOutput } from './output.ts';

// Detaching cannot be switched off, and the engine holds back the first key of the sequence. Ctrl-P is in daily use.
const DETACH_KEYS = 'ctrl-^,ctrl-@,ctrl-^,ctrl-@,ctrl-^,ctrl-@';
const ENTRY = `${INSIDE.guest}/enter.sh`;
const KILLED = 137;
const BROKEN_PIPE_GRACE_MS = 2_000;

export async function runCommand(
  engine: Engine,
  container: string,
  spec: RunSpec,
  streams: RunStreams,
): Promise<RunningCommand> {
  const { terminal, stdin } = streams;
  const { id, stream } = await engine.startExec(container, {
    Cmd: ['/bin/sh', ENTRY, ...spec.command],
    Env: Object.entries({
      ...spec.env,
      LEA_NODE: 'node',
      LEA_IF_MISSING: fixForMissing(spec.command[0]),
      LEA_SIZE: terminal ? `${terminal.rows} ${terminal.columns}` : '',
    }).map(([name, value]) => `${name}=${value}`),
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
    ...(terminal && { Tty: true, ConsoleSize: [terminal.rows, terminal.columns], DetachKeys: DETACH_KEYS }),
  });
  let killing: Promise<unknown> | undefined;
  // One at a time, or a SIGCONT could overtake the SIGSTOP that it is to undo.
  let delivery: Promise<unknown> = Promise.resolve();
  const ask = (...args: string[]) => askGuest(engine, container, args).catch(() => {});
  const signal = (name: NodeJS.Signals) => {
    // A kill is meant for all that the run started, also outside its process group.
    if (name === 'SIGKILL') killing = ask('kill', spec.id);
    else delivery = delivery.then(() => ask('signal', spec.id, name));
  };

  const input = stdin.pipe(inputOf(stream));
  const watcher = { lost: brokenPipe(signal), mayHaveExited: () => mayHaveExited(engine, id) };
  const exit = copyOutput(stream, streams, watcher).then(async () => {
    stdin.unpipe(input);
    await killing;
    return exitCodeOf(engine, id);
  });
  return {
    exit,
    signal,
    hasTerminal: terminal !== undefined,
    resize: (size) => void engine.resizeExec(id, size).catch(() => {}),
  };
}

/** Has the guest perform a task, and tells whether it says that it succeeded. */
export async function askGuest(engine: Engine, container: string, args: string[]): Promise<boolean> {
  const Cmd = ['node', `${INSIDE.guest}/guest.cjs`, ...args];
  const { id, stream } = await engine.startExec(container, { Cmd, AttachStdout: true });
  // The sandbox can stop the guest, and must not hold the host up by that.
  const deadline = setTimeout(() => stream.destroy(), 10_000);
  await closed(stream.resume());
  clearTimeout(deadline);
  return (await exitCodeOf(engine, id).catch(() => undefined)) === 0;
}

/** Whether one of these is a run that has not ended. One that a dead launcher asked for may be yet to start. */
export async function hasOpenRun(engine: Engine, execs: string[]): Promise<boolean> {
  const found = await Promise.all(execs.map((id) => engine.inspectExec(id)));
  return found.some((exec) => exec?.ExitCode === null && exec.ProcessConfig.arguments.includes(ENTRY));
}

/**
 * The engine cannot make a command's writes fail, which is what stops one that ignores SIGPIPE, as Python and Node do.
 * So a command that keeps writing to nobody gets ever firmer signals.
 */
function brokenPipe(signal: (name: NodeJS.Signals) => void): () => void {
  const remaining: NodeJS.Signals[] = ['SIGPIPE', 'SIGTERM', 'SIGKILL'];
  let due = 0;
  return () => {
    const next = performance.now() >= due && remaining.shift();
    if (!next) return;
    due = performance.now() + BROKEN_PIPE_GRACE_MS;
    signal(next);
  };
}

/** A failed `write` would destroy the socket, and with it the last output of a command that stopped reading. */
function inputOf(stream: Socket): Writable {
  return new Writable({
    write: (chunk, encoding, done) => stream._write(chunk, encoding, (error) => error || done()),
    final: (done) => stream.end(() => done()),
  });
}

/** While the engine waits for the last output of a command to be read, it answers no question about the command. */
function mayHaveExited(engine: Engine, id: string): Promise<boolean> {
  const answer = engine.inspectExec(id).then(
    (exec) => !exec?.Running,
    () => true,
  );
  return Promise.race([answer, sleep(300, true, { ref: false })]);
}

async function exitCodeOf(engine: Engine, id: string): Promise<number> {
  let code: number | null = null;
  await waitUntil(async () => {
    const exec = await engine.inspectExec(id);
    code = exec ? exec.ExitCode : KILLED;
    return code !== null;
  }, 5_000);
  if (code !== null) return code;
  throw new LeaError('The engine dropped the connection to the command.', 'Run it again.');
}
