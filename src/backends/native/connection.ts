import type { ChildProcess } from 'node:child_process';
import { fstatSync } from 'node:fs';
import type { Duplex, Readable } from 'node:stream';
import { isatty } from 'node:tty';
import type { Environment } from '../../policy/environment.ts';
import { spawnApart } from '../../system/descriptors.ts';
import type { RunningCommand, RunStreams, TerminalSize } from '../backend.ts';
import { outletTo } from './outlets.ts';

export interface NativeRun extends RunningCommand {
  /** The host's id of the sandbox's first process: killing it ends them all. */
  init: number;
}

export interface Connection {
  child: ChildProcess;
  pipe(fd: number): Duplex;
  /** The run, once its sandbox stands. */
  running(init: number, exit: Promise<number>): NativeRun;
}

/** The guest takes signals and sizes on this descriptor. */
export const SIGNALS = 3;

/** Starts the program that builds a sandbox, on the run's streams, with pipes from `SIGNALS` to `lastPipe`. */
export function connect(
  program: string,
  args: string[],
  streams: RunStreams,
  lastPipe: number,
  argv0 = program,
): Connection {
  const outlets = [streams.stdout, streams.stderr].map(outletTo);
  const pipes = Array.from({ length: lastPipe - SIGNALS + 1 }, () => 'pipe' as const);
  // Ctrl-C is for the command. In the launcher's process group, the program would die of it.
  let child: ChildProcess;
  let copied: Promise<unknown>;
  try {
    child = spawnApart(program, args, [inputOf(streams.stdin), ...outlets.map(({ fd }) => fd), ...pipes], { argv0 });
  } finally {
    copied = Promise.all(outlets.map((outlet) => outlet.handOver()));
  }
  const pipe = (fd: number) => (child.stdio.at(fd) as Duplex).on('error', () => {});
  if (child.stdin) streams.stdin.pipe(child.stdin.on('error', () => {}));
  const signals = pipe(SIGNALS).resume();
  return {
    child,
    pipe,
    running: (init, exit) => ({
      init,
      exit: exit.finally(() => copied),
      signal: (name) => void (name === 'SIGKILL' ? child.kill(name) : signals.write(`${name}\n`)),
      resize: ({ rows, columns }) => void signals.write(`${rows} ${columns}\n`),
      hasTerminal: streams.terminal !== undefined,
    }),
  };
}

/** The variables that tell the guest's `confine.sh` how to connect the command. */
export function entryVariables(command: string[], { stdin, terminal }: RunStreams): Environment {
  if (terminal) return terminalEntry(command, terminal);
  return { LEA_INPUT: inputOf(stdin) === 'pipe' ? 'copied' : 'direct' };
}

/** Through /proc, a descriptor of a file can be opened again for writing, so a file on stdin is copied in. */
function inputOf(stream: Readable): number | 'pipe' {
  if (!('fd' in stream) || typeof stream.fd !== 'number' || isatty(stream.fd)) return 'pipe';
  const stats = fstatSync(stream.fd);
  return stats.isFIFO() || stats.isSocket() || stats.isCharacterDevice() ? stream.fd : 'pipe';
}

/** `script` takes a command as shell text. The words go in variables, so that none of them is ever parsed. */
function terminalEntry(command: string[], { rows, columns }: TerminalSize): Environment {
  const names = command.map((_, index) => `LEA_WORD_${index}`);
  return {
    ...Object.fromEntries(command.map((word, index) => [names[index], word])),
    LEA_INPUT: 'terminal',
    LEA_SIZE: `${rows} ${columns}`,
    LEA_WORDS: `set -- ${names.map((name) => `"$${name}"`).join(' ')}; unset LEA_WORDS ${names.join(' ')}`,
  };
}
