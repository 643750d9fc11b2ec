import { PassThrough, Writable } from 'node:stream';
import { LeaError } from '../errors.ts';
import { attach } from '../monitor/client.ts';
import { exitOf, MISSING_OUTPUT, outputOf } from '../monitor/detached.ts';
import { sandboxFiles } from '../sandbox/identity.ts';
import { collect, collectAll } from '../sandbox/remote.ts';
import type { Caller } from '../sandbox/target.ts';
import { reportEarlier } from '../supervision/runs/notices.ts';
import { findRun, listRuns } from '../supervision/runs/records.ts';
import type {
  Attachment,
  AttachOptions,
  LogOptions,
  OpenOptions,
  OutputChunk,
  Run,
  RunListOptions,
  RunStatus,
} from './api.ts';
import { libraryCaller } from './caller.ts';
import * as shapes from './options.ts';
import { checked } from './options.ts';

export async function list(given: RunListOptions): Promise<RunStatus[]> {
  const { all } = checked('these options', shapes.listOptions, given);
  const caller = libraryCaller(undefined);
  await collectAll(caller);
  return listRuns(caller.paths).filter(({ state }) => all || state === 'running');
}

export function find(id: string, given: Pick<OpenOptions, 'onMessage'>): Run {
  const { onMessage } = checked('these options', shapes.runOptions, given);
  return runOf(libraryCaller(onMessage), checked('this id', shapes.path, id));
}

/** A handle that holds nothing open: each call looks the run up again. */
export function runOf(caller: Caller, prefix: string): Run {
  const { id, sandbox } = findRun(listRuns(caller.paths), prefix);
  const status = (): RunStatus => findRun(listRuns(caller.paths), id);
  const latest = () => collect(caller, sandboxFiles(caller.paths, sandbox), 'logs').then(status);
  const end = async (how: 'wait' | 'kill', signal?: AbortSignal) => {
    const code = await exitOf(caller, status(), how, signal);
    await reportEarlier(caller, sandbox).catch(() => {});
    return code;
  };
  return {
    id,
    status: latest,
    wait: async (given = {}) => end('wait', checked('these options', shapes.waitOptions, given).signal),
    kill: () => end('kill'),
    async *logs(given: LogOptions = {}): AsyncIterable<OutputChunk> {
      const { follow = false, signal } = checked('these options', shapes.logOptions, given);
      for await (const part of outputOf(caller.paths, await latest(), { follow, signal })) {
        if ('skipped' in part) caller.report.warn(MISSING_OUTPUT);
        else yield part;
      }
    },
    attach: async (given) => attachTo(caller, await latest(), checked('these options', shapes.attachOptions, given)),
  };
}

async function attachTo(
  caller: Caller,
  { id, sandbox }: RunStatus,
  { onOutput, size }: AttachOptions,
): Promise<Attachment> {
  const failure = new AbortController();
  const sink = (stream: OutputChunk['stream']) =>
    new Writable({
      write: (bytes, _encoding, done) => void (async () => onOutput({ stream, bytes }))().then(() => done(), done),
    }).on('error', (error) => failure.abort(error));
  const stdin = new PassThrough();
  const streams = { stdin, stdout: sink('stdout'), stderr: sink('stderr'), terminal: size };
  const run = await attach(sandboxFiles(caller.paths, sandbox), id, streams, caller.report);
  if (!run) throw new LeaError(`The run ${id} has exited.`, 'Read its output with logs().');
  if (failure.signal.aborted) run.detach();
  failure.signal.addEventListener('abort', run.detach);
  const ended = run.exit.finally(run.finish).then((exit) => {
    failure.signal.throwIfAborted();
    return exit === 'detached' ? null : exit;
  });
  // It is the caller's to await or not.
  ended.catch(() => {});
  return {
    ended,
    write: (input) => void stdin.write(checked('this input', shapes.content, input)),
    resize: (size) => run.resize(checked('this size', shapes.size, size)),
    async detach() {
      run.detach();
      await ended;
    },
  };
}
