import type { RunningCommand } from '../backends/backend.ts';
import { launch } from '../sandbox/launch.ts';
import type { Program, RunOptions } from '../sandbox/program.ts';
import type { SandboxOptions } from '../sandbox/target.ts';
import { currentCaller } from './caller.ts';
import { enterRawMode, terminalSize, wantsTerminal, withoutClipboard } from './terminal.ts';

export type LaunchOptions = SandboxOptions & RunOptions & { quiet?: boolean };

const PASSED_ON = ['SIGINT', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGCONT'] as const;
const FINAL = ['SIGTERM', 'SIGHUP'] as const;
const GRACE_MS = 2_000;
const DELIVERY_MS = 500;

/** Runs a program in the sandbox as if it were this process: the same streams, signals and exit code. */
export async function run(options: LaunchOptions, program: Program): Promise<number> {
  const { stdin, stdout, stderr } = process;
  const terminal = wantsTerminal(program.kind !== 'command') ? terminalSize() : undefined;
  const typed = stdin.isTTY ? withoutClipboard() : undefined;
  const running = await launch(currentCaller(options), options, program, {
    stdin: typed ?? stdin,
    stdout,
    stderr,
    terminal,
  });

  forwardSignals(running.command);
  if (terminal) stdout.on('resize', () => running.command.resize(terminalSize()));
  const restore = running.command.hasTerminal ? enterRawMode() : undefined;
  if (typed) stdin.on('error', () => typed.end()).pipe(typed);
  try {
    return await running.command.exit;
  } finally {
    restore?.();
    stdin.destroy();
    await running.finish();
  }
}

function forwardSignals(command: RunningCommand): void {
  for (const signal of PASSED_ON) process.on(signal, () => command.signal(signal));
  // After Ctrl-Z nothing should go on unseen.
  process.on('SIGTSTP', () => {
    command.signal('SIGSTOP');
    setTimeout(() => process.kill(process.pid, 'SIGSTOP'), DELIVERY_MS).unref();
  });
  for (const signal of FINAL) {
    process.on(signal, () => {
      command.signal(signal);
      const timers = [
        setTimeout(() => command.signal('SIGKILL'), GRACE_MS),
        // If the sandbox will not even do that, dying hands the run to the watchdog, which ends it through the engine.
        setTimeout(() => process.removeAllListeners(signal).kill(process.pid, signal), 5 * GRACE_MS),
      ];
      const standDown = () => timers.forEach(clearTimeout);
      command.exit.then(standDown, standDown);
    });
  }
}
