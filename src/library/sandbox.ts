import { isAbsolute, resolve } from 'node:path';
import { LeaError } from '../errors.ts';
import { launch, launchDetached } from '../monitor/client.ts';
import { isWithin } from '../policy/paths.ts';
import { findWorkspace } from '../sandbox/identity.ts';
import type { Program, RunOptions } from '../sandbox/program.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import type { Reporter } from '../system/reporter.ts';
import type { ExecOptions, ExecResult, FileOptions, OpenOptions, Run, Sandbox, StartOptions } from './api.ts';
import { libraryCaller, warnIfExposed } from './caller.ts';
import { type Execution, execute, type Launcher } from './execute.ts';
import { reading, requireDone, writing } from './files.ts';
import { type Hold, hold, idling } from './hold.ts';
import * as shapes from './options.ts';
import { checked } from './options.ts';
import { runOf } from './runs.ts';

const FILE_TIMEOUT_MS = 60_000;
const FILE_BYTES = 64 * 1024 * 1024;

export async function open(given: OpenOptions): Promise<Sandbox> {
  const { onMessage, ...options } = checked('these options', shapes.openOptions, given);
  const caller = libraryCaller(onMessage);
  const sandbox = new OpenSandbox(caller, { ...options, workspace: findWorkspace(caller, options.workspace) });
  await sandbox.keepWarm();
  warnIfExposed(caller, sandbox.workspace);
  return sandbox;
}

class OpenSandbox implements Sandbox {
  readonly workspace: string;
  readonly #caller: Caller;
  readonly #options: SandboxOptions;
  readonly #closing = new AbortController();
  readonly #running = new Map<AbortController, Promise<unknown>>();
  #hold: Hold | undefined;
  #closed: Promise<void> | undefined;

  constructor(caller: Caller, options: SandboxOptions & { workspace: string }) {
    this.workspace = options.workspace;
    this.#caller = caller;
    this.#options = options;
  }

  async exec(command: string | readonly string[], given: ExecOptions = {}): Promise<ExecResult> {
    const result = await this.#run(programOf(command), checked('these options', shapes.execOptions, given));
    return { ...result, stdout: result.stdout.toString(), stderr: result.stderr.toString() };
  }

  async start(command: string | readonly string[], given: StartOptions = {}): Promise<Run> {
    const { terminal, ...options } = checked('these options', shapes.startOptions, given);
    const all = { ...this.#options, ...this.#runOptions(options) };
    return runOf(this.#caller, await launchDetached(this.#caller, all, programOf(command), { terminal }));
  }

  async readFile(path: string, given: FileOptions & { maxBytes?: number } = {}): Promise<Uint8Array> {
    const options = checked('these options', shapes.readOptions, given);
    const { maxBytes = FILE_BYTES, timeoutMs = FILE_TIMEOUT_MS, signal } = options;
    const program = reading(this.#locate(path), this.workspace, maxBytes);
    const result = await this.#run(program, { timeoutMs, signal, maxOutputBytes: Math.max(maxBytes + 1, 4096) });
    requireDone('read', path, result);
    if (result.stdout.length <= maxBytes) return result.stdout;
    throw new LeaError(`${path} has more than ${maxBytes} bytes.`, 'Raise maxBytes, or stream it with exec.');
  }

  async writeFile(path: string, content: string | Uint8Array, given: FileOptions = {}): Promise<void> {
    const { timeoutMs = FILE_TIMEOUT_MS, signal } = checked('these options', shapes.writeOptions, given);
    const stdin = checked('this content', shapes.content, content);
    requireDone(
      'write',
      path,
      await this.#run(writing(this.#locate(path), this.workspace), { stdin, timeoutMs, signal }),
    );
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      for (const stopping of this.#running.keys()) stopping.abort();
      await Promise.allSettled(this.#running.values());
      // The hold goes last, since the last run to go ends every process that is left.
      this.#closing.abort();
      await this.#hold?.ended;
    })();
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Takes a new hold if the last has ended, as it does with `lea stop`. */
  keepWarm(): Promise<void> {
    if (this.#hold) return this.#hold.started;
    const { report } = this.#caller;
    // While a command runs, its own launch gives the same warnings.
    const quieter: Reporter = { ...report, warn: (text) => this.#running.size === 0 && report.warn(text) };
    this.#hold = hold(this.#launcher(idling(this.workspace), {}, quieter), this.#closing.signal);
    const forget = () => {
      this.#hold = undefined;
    };
    this.#hold.ended.then(forget, forget);
    return this.#hold.started;
  }

  async #run(program: Program, options: ExecOptions): Promise<Execution> {
    const launcher = this.#launcher(program, this.#runOptions(options));
    const stopping = new AbortController();
    const signal = AbortSignal.any([stopping.signal, ...(options.signal ? [options.signal] : [])]);
    const execution = this.keepWarm().then(() => execute(launcher, { ...options, signal }));
    this.#running.set(stopping, execution);
    return execution.finally(() => this.#running.delete(stopping));
  }

  #runOptions(options: Pick<ExecOptions, 'cwd' | 'env'>): RunOptions {
    if (this.#closed) throw new LeaError('This sandbox has been closed.', 'Call openSandbox again.', 'usage');
    const env = Object.entries(options.env ?? {}).map(([name, value]) => `${name}=${value}`);
    const directory = resolve(this.workspace, options.cwd ?? '.');
    if (!isWithin(directory, this.workspace)) {
      throw new LeaError(`${directory} is not in the workspace.`, `Give a cwd in ${this.workspace}.`, 'usage');
    }
    return { env, directory };
  }

  #launcher(program: Program, options: RunOptions, report = this.#caller.report): Launcher {
    return (streams, signal) =>
      launch({ ...this.#caller, report }, { ...this.#options, ...options }, program, streams, { signal });
  }

  /** Not normalised: `..` after a link is for the sandbox to follow, and for the policy to see. */
  #locate(given: string): string {
    const path = checked('this path', shapes.path, given);
    return isAbsolute(path) ? path : `${this.workspace}/${path}`;
  }
}

function programOf(command: string | readonly string[]): Program {
  const words = checked('this command', shapes.command, command);
  return { kind: 'command', command: typeof words === 'string' ? ['bash', '-c', words] : words };
}
