import { LeaError } from '../errors.ts';
import { findWorkspace } from '../sandbox/identity.ts';
import type { Reporter } from '../system/reporter.ts';
import type { ExecOptions, OpenOptions, Sandbox } from './api.ts';
import { libraryCaller, warnIfExposed } from './caller.ts';
import type { Execution, Launcher } from './execute.ts';
import { type Hold, hold, idling } from './hold.ts';
import * as shapes from './options.ts';
import { checked } from './options.ts';
import { Launching } from './runner.ts';

export async function open(given: OpenOptions): Promise<Sandbox> {
  const { onMessage, ...options } = checked('these options', shapes.openOptions, given);
  const caller = libraryCaller(onMessage);
  const sandbox = new OpenSandbox(caller, { ...options, workspace: findWorkspace(caller, options.workspace) });
  await sandbox.keepWarm();
  warnIfExposed(caller, sandbox.workspace);
  return sandbox;
}

class OpenSandbox extends Launching implements Sandbox {
  readonly #closing = new AbortController();
  readonly #running = new Map<AbortController, Promise<unknown>>();
  #hold: Hold | undefined;
  #closed: Promise<void> | undefined;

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
    const { report } = this.caller;
    // While a command runs, its own launch gives the same warnings.
    const quieter: Reporter = { ...report, warn: (text) => this.#running.size === 0 && report.warn(text) };
    this.#hold = hold(this.launcher(idling(this.workspace), {}, quieter), this.#closing.signal);
    const forget = () => {
      this.#hold = undefined;
    };
    this.#hold.ended.then(forget, forget);
    return this.#hold.started;
  }

  protected requireOpen(): void {
    if (this.#closed) throw new LeaError('This sandbox has been closed.', 'Call openSandbox again.', 'usage');
  }

  protected override execute(launcher: Launcher, options: ExecOptions): Promise<Execution> {
    const stopping = new AbortController();
    const signal = AbortSignal.any([stopping.signal, ...(options.signal ? [options.signal] : [])]);
    const execution = this.keepWarm().then(() => super.execute(launcher, { ...options, signal }));
    this.#running.set(stopping, execution);
    return execution.finally(() => this.#running.delete(stopping));
  }
}
