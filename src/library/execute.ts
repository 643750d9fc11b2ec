import { PassThrough, Readable } from 'node:stream';
import { LeaError } from '../errors.ts';
import type { AttachedRun, RunStreams } from '../monitor/client.ts';
import type { ExecOptions, ExecResult } from './api.ts';
import { Capture } from './capture.ts';

const OUTPUT_BYTES = 1024 * 1024;
const PATIENCE_MS = 15_000;

type Run = Pick<AttachedRun, 'exit' | 'signal' | 'finish'>;
export type Launcher = (streams: RunStreams, signal: AbortSignal) => Promise<Run>;
export type Execution = Omit<ExecResult, 'stdout' | 'stderr'> & { stdout: Buffer; stderr: Buffer };

/** Why a command was cut short: a time-out, an abort, or an error of the caller's own input or listener. */
type Interruption = 'timed-out' | 'aborted' | { error: unknown };

/** Sees one run through, from its launch until it has been cleared away. */
export async function execute(launch: Launcher, options: ExecOptions): Promise<Execution> {
  const stopping = new AbortController();
  const stopped = stopping.signal;
  const stop = (why: Interruption) => stopping.abort(why);
  const abort = () => stop('aborted');
  const onError = (error: unknown) => stop({ error });
  const listening = { limit: options.maxOutputBytes ?? OUTPUT_BYTES, stopped, onError };
  const out = new Capture({ ...listening, onChunk: options.onStdout });
  const err = new Capture({ ...listening, onChunk: options.onStderr });
  const stdin = new PassThrough();

  if (options.signal?.aborted) abort();
  options.signal?.addEventListener('abort', abort);
  let run: Run | undefined;
  let source: Readable | undefined;
  let timer: NodeJS.Timeout | undefined;
  try {
    try {
      if (!stopped.aborted) run = await launch({ stdin, stdout: out.sink, stderr: err.sink }, stopped);
    } catch (error) {
      if (!stopped.aborted) throw error;
    }
    if (run) {
      source = inputOf(options.stdin).on('error', onError);
      source.pipe(stdin);
      if (options.timeoutMs) timer = setTimeout(stop, options.timeoutMs, 'timed-out');
    }
    const code = run ? await exitOf(run, stopped) : null;
    const [stdout, stderr] = await Promise.all([out.end(), err.end()]);
    const why: Interruption | undefined = stopped.reason;
    if (typeof why === 'object') throw why.error;
    const truncated = out.isTruncated || err.isTruncated;
    return { outcome: why ?? 'exited', exitCode: why ? null : code, stdout, stderr, truncated };
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener('abort', abort);
    source?.destroy();
    stdin.destroy();
    await run?.finish();
  }
}

function inputOf(input: ExecOptions['stdin'] = ''): Readable {
  const isWhole = typeof input === 'string' || input instanceof Uint8Array;
  return Readable.from(isWhole ? [input] : input, { objectMode: false });
}

/** A monitor that hangs must not hold the caller up. */
function exitOf(command: Run, stopped: AbortSignal): Promise<number> {
  return new Promise((resolve, reject) => {
    let deadline: NodeJS.Timeout | undefined;
    const kill = () => {
      command.signal('SIGKILL');
      const fail = () => reject(new LeaError('The command would not end.', 'Close the sandbox, or run: lea stop'));
      deadline = setTimeout(fail, PATIENCE_MS);
    };
    if (stopped.aborted) kill();
    else stopped.addEventListener('abort', kill);
    command.exit
      .then((code) => resolve(Number(code)), reject)
      .finally(() => {
        clearTimeout(deadline);
        stopped.removeEventListener('abort', kill);
      });
  });
}
