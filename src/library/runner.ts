import { isAbsolute, resolve } from 'node:path';
import { LeaError } from '../errors.ts';
import { launch, launchDetached } from '../monitor/client.ts';
import { isWithin } from '../policy/paths.ts';
import type { Program, RunOptions } from '../sandbox/program.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import type {
  AgentName,
  AgentOptions,
  ExecOptions,
  ExecResult,
  FileOptions,
  Run,
  Runner,
  StartOptions,
} from './api.ts';
import { type Execution, execute, type Launcher } from './execute.ts';
import { reading, requireDone, writing } from './files.ts';
import * as shapes from './options.ts';
import { checked } from './options.ts';
import { runOf } from './runs.ts';

const FILE_TIMEOUT_MS = 60_000;
const FILE_BYTES = 64 * 1024 * 1024;

/** The calls that are each one launch, in a workspace's sandbox or in a task's. */
export abstract class Launching implements Runner {
  readonly workspace: string;
  protected readonly caller: Caller;
  readonly #options: SandboxOptions;

  constructor(caller: Caller, options: SandboxOptions & { workspace: string }) {
    this.workspace = options.workspace;
    this.caller = caller;
    this.#options = options;
  }

  async exec(command: string | readonly string[], given: ExecOptions = {}): Promise<ExecResult> {
    return asText(await this.#run(programOf(command), checked('these options', shapes.execOptions, given)));
  }

  async agent(name: AgentName, args: readonly string[], given: AgentOptions = {}): Promise<ExecResult> {
    const program: Program = {
      kind: 'agent',
      name: checked('this agent', shapes.agent, name),
      args: checked('these arguments', shapes.args, args),
    };
    return asText(await this.#run(program, checked('these options', shapes.agentOptions, given)));
  }

  async start(command: string | readonly string[], given: StartOptions = {}): Promise<Run> {
    const { terminal, ...options } = checked('these options', shapes.startOptions, given);
    const all = { ...this.#options, ...this.#runOptions(options) };
    return runOf(this.caller, await launchDetached(this.caller, all, programOf(command), { terminal }));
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

  /** Throws if nothing may be launched any more. */
  protected abstract requireOpen(): void;

  protected execute(launcher: Launcher, options: ExecOptions): Promise<Execution> {
    return execute(launcher, options);
  }

  protected launcher(program: Program, options: RunOptions, report = this.caller.report): Launcher {
    return (streams, signal) =>
      launch({ ...this.caller, report }, { ...this.#options, ...options }, program, streams, { signal });
  }

  #run(program: Program, options: AgentOptions): Promise<Execution> {
    return this.execute(this.launcher(program, this.#runOptions(options)), options);
  }

  #runOptions(options: AgentOptions): RunOptions {
    this.requireOpen();
    const env = Object.entries(options.env ?? {}).map(([name, value]) => `${name}=${value}`);
    const directory = resolve(this.workspace, options.cwd ?? '.');
    if (!isWithin(directory, this.workspace)) {
      throw new LeaError(`${directory} is not in the workspace.`, `Give a cwd in ${this.workspace}.`, 'usage');
    }
    return { env, directory, model: options.model, effort: options.effort };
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

function asText(result: Execution): ExecResult {
  return { ...result, stdout: result.stdout.toString(), stderr: result.stderr.toString() };
}
