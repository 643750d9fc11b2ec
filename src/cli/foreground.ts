import { type AttachedRun, launch, launchDetached, type RunStreams } from '../monitor/client.ts';
import type { Program, RunOptions } from '../sandbox/program.ts';
import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import { currentCaller } from './caller.ts';
import { print } from './output.ts';
import { canAsk, holdTerminal, Keyboard, terminalSize, wantsTerminal } from './terminal.ts';

export type LaunchOptions = SandboxOptions & RunOptions & { quiet?: boolean };

const PASSED_ON = ['SIGINT', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGCONT'] as const;
const GIVING_UP = ['SIGINT', 'SIGQUIT', 'SIGTERM'] as const;
const GRACE_MS = 2_000;

/** Runs a program in the sandbox as if it were this process: the same streams, signals and exit code. */
export async function run(options: LaunchOptions, program: Program): Promise<number> {
  const caller = currentCaller(options);
  if (canAsk()) caller.ask = async (text) => (await import('./prompt.ts')).ask(`lea: ${text}`);
  const isInteractive = program.kind !== 'command';
  if (options.detach) {
    const terminal = isInteractive ? terminalSize() : undefined;
    const id = await launchDetached(caller, options, program, { terminal, isAttended: true });
    print(id);
    const all = options.task === undefined ? '' : '; to see every task: lea tasks';
    if (process.stdout.isTTY)
      caller.report.note(`detached. To see it: lea ${terminal ? 'attach' : 'logs -f'} ${id}${all}`);
    return 0;
  }
  const { streams, keyboard } = ownStreams(wantsTerminal(isInteractive));
  const survives = options.task !== undefined;
  const queue = new QueueSignals();
  const extras = { isAttended: true, survives, onQueued: (giveUp: () => void) => queue.listen(giveUp) };
  const running = await launch(caller, options, program, streams, extras).finally(() => queue.end());
  forwardSignals(running, survives ? ['SIGTERM'] : ['SIGTERM', 'SIGHUP']);
  if (survives) leaveOnHangUp(running);
  return follow(caller, running, keyboard);
}

/** A queued run would outlive this process, so a signal that means to end it has to tell the monitor first. */
class QueueSignals {
  #giveUp = () => {};
  #received: NodeJS.Signals | undefined;
  readonly #hear = (signal: NodeJS.Signals) => {
    this.#received = signal;
    this.#giveUp();
  };

  listen(giveUp: () => void): void {
    this.#giveUp = giveUp;
    for (const signal of GIVING_UP) process.once(signal, this.#hear);
  }

  /** Dies of the signal, if there was one. */
  end(): void {
    for (const signal of GIVING_UP) process.off(signal, this.#hear);
    if (this.#received) process.kill(process.pid, this.#received);
  }
}

/** For a run that goes on without this process. */
function leaveOnHangUp(run: AttachedRun): void {
  if (run.hasTerminal) return void process.once('SIGHUP', run.detach);
  // A write can fail before the signal comes, and the command must not take that for its reader's leaving.
  for (const stream of [process.stdout, process.stderr].filter(({ isTTY }) => isTTY))
    stream.prependListener('error', () => process.kill(process.pid, 'SIGHUP'));
}

/** This process's streams. What is typed at a terminal goes through a `Keyboard`. */
export function ownStreams(hasTerminal: boolean): { streams: RunStreams; keyboard: Keyboard | undefined } {
  const { stdin, stdout, stderr } = process;
  const keyboard = stdin.isTTY ? new Keyboard() : undefined;
  return {
    streams: { stdin: keyboard ?? stdin, stdout, stderr, terminal: hasTerminal ? terminalSize() : undefined },
    keyboard,
  };
}

/** Stays with a run until it exits or is detached, and gives lea's exit code. */
export async function follow({ report }: Caller, run: AttachedRun, keyboard: Keyboard | undefined): Promise<number> {
  const { stdin } = process;
  const release = run.hasTerminal && keyboard ? holdTerminal(run, keyboard) : undefined;
  if (keyboard) stdin.on('error', () => keyboard.end()).pipe(keyboard);
  let exit: number | 'detached' | undefined;
  try {
    exit = await run.exit;
  } finally {
    release?.({ isTidy: exit !== undefined });
    stdin.destroy();
    await run.finish();
  }
  if (exit !== 'detached') return exit;
  report.note(`detached; the run goes on. To return to it: lea attach ${run.id}`);
  return 0;
}

/** The run has a short while to obey the `final` ones. */
function forwardSignals(run: AttachedRun, final: NodeJS.Signals[]): void {
  for (const signal of PASSED_ON) process.on(signal, () => run.signal(signal));
  // After Ctrl-Z nothing should go on unseen. A run with a terminal says when it has stopped.
  process.on('SIGTSTP', () => {
    run.signal('SIGSTOP');
    if (!run.hasTerminal) process.kill(process.pid, 'SIGSTOP');
  });
  for (const signal of final) {
    process.on(signal, () => {
      run.signal(signal);
      const timers = [
        setTimeout(() => run.signal('SIGKILL'), GRACE_MS),
        // If even the monitor does not answer, it ends the run when it finds this process gone.
        setTimeout(() => process.removeAllListeners(signal).kill(process.pid, signal), 5 * GRACE_MS),
      ];
      const standDown = () => timers.forEach(clearTimeout);
      run.exit.then(standDown, standDown);
    });
  }
}
