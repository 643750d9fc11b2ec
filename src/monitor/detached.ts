import { setTimeout as sleep } from 'node:timers/promises';
import type { Paths } from '../config/paths.ts';
import { LeaError } from '../errors.ts';
import { TerminalText } from '../policy/terminal-text.ts';
import { KEPT_OUTPUT_BYTES, readOutput } from '../protocol/output-log.ts';
import type { RunStatus } from '../protocol/run-status.ts';
import { sandboxFiles } from '../sandbox/identity.ts';
import { collect } from '../sandbox/remote.ts';
import type { Caller } from '../sandbox/target.ts';
import { runDirectory, storedExitCode, unfinishedRuns } from '../supervision/runs/records.ts';
import { lockHolder } from '../system/lock.ts';
import type { OutputName } from './attachment.ts';
import { awaitRun } from './client.ts';

/* What the command line and the library do with a run that they are not attached to. */

const RETRY_MS = 50;

export const MISSING_OUTPUT = `some output is missing here: it came before the last ${KEPT_OUTPUT_BYTES / 2 ** 20} MiB, or the disk was full`;

export interface OutputOptions {
  follow: boolean;
  signal?: AbortSignal | undefined;
  /** For an output that reaches a terminal. A run that had a terminal is always given as text. */
  asText?: Partial<Record<OutputName, { colour: boolean } | undefined>>;
}

/** The exit code of a run, once it has been cleared away. */
export async function exitOf(
  caller: Pick<Caller, 'env' | 'paths' | 'report'>,
  { id, sandbox }: RunStatus,
  how: 'wait' | 'kill',
  signal?: AbortSignal,
): Promise<number> {
  const { paths, report } = caller;
  const files = sandboxFiles(paths, sandbox);
  for (; ; await sleep(RETRY_MS, undefined, { signal })) {
    // A kill must reach the cluster, and a wait needs only a monitor, which keeps trying.
    const isUnreached = how === 'kill' || lockHolder(files.monitorLock) === undefined;
    if (isUnreached && unfinishedRuns(files).some((run) => run.id === id)) await collect(caller, files, 'logs');
    const code = await awaitRun(files, how, id, report, signal);
    if (code !== undefined) return code;
    // A monitor takes no request about a run that is still starting.
    if (unfinishedRuns(files).some((run) => run.id === id)) continue;
    const stored = storedExitCode(files, id);
    if (stored !== undefined) return stored;
    throw new LeaError(
      `The run ${id} is over. It was not detached, so its exit code was not kept.`,
      'See: lea audit --type run',
    );
  }
}

export async function* outputOf(
  paths: Paths,
  run: RunStatus,
  { follow, signal, asText = {} }: OutputOptions,
): ReturnType<typeof readOutput> {
  if (!run.detached) {
    throw new LeaError(
      `The run ${run.id} is not detached, so its output goes only to its launcher.`,
      `To see it: lea attach ${run.id}`,
    );
  }
  const files = sandboxFiles(paths, run.sandbox);
  const isOver = () => !unfinishedRuns(files).some(({ id }) => id === run.id);
  const filterFor = (name: OutputName) => {
    const form = asText[name] ?? (run.hasTerminal ? { colour: false } : undefined);
    return form && new TerminalText(form);
  };
  const filters = { stdout: filterFor('stdout'), stderr: filterFor('stderr') };
  for await (const part of readOutput(runDirectory(files, run.id), follow ? { isOver, signal } : undefined)) {
    const filter = 'stream' in part && filters[part.stream];
    yield filter ? { ...part, bytes: Buffer.from(filter.pass(part.bytes)) } : part;
  }
  for (const stream of ['stdout', 'stderr'] as const) {
    const rest = filters[stream]?.end();
    if (rest) yield { stream, bytes: Buffer.from(rest) };
  }
}
