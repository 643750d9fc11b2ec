import { LeaError } from '../errors.ts';
import { plainText } from '../policy/text.ts';
import type { Program } from '../sandbox/program.ts';
import { execute, type Launcher } from './execute.ts';

/** A run that does nothing. It keeps the sandbox warm, and spares what other runs leave in the background. */
export interface Hold {
  started: Promise<void>;
  /** Rejects only with a failure to clear the run away. */
  ended: Promise<void>;
}

export function idling(workspace: string): Program {
  return {
    kind: 'command',
    command: ['cat'],
    judgeAs: { tool: 'openSandbox', cwd: workspace, kind: 'file', access: 'read', paths: [workspace] },
  };
}

/** `cat` echoes one line, which shows that commands can start, and then waits for more until `closing`. */
export function hold(launch: Launcher, closing: AbortSignal): Hold {
  async function* input() {
    yield '\n';
    await new Promise(() => {});
  }
  let hasStarted = false;
  let ended = Promise.resolve();
  const started = new Promise<void>((resolve, reject) => {
    const onStdout = () => {
      hasStarted = true;
      resolve();
    };
    ended = execute(launch, { stdin: input(), signal: closing, onStdout }).then(
      ({ outcome, stderr }) => (outcome === 'aborted' ? resolve() : reject(failure(stderr))),
      (error) => {
        if (hasStarted) throw error;
        reject(error);
      },
    );
  });
  return { started, ended };
}

function failure(stderr: Buffer): LeaError {
  const said = plainText(stderr.toString().trim());
  return new LeaError(`The sandbox cannot run commands. ${said}`.trim(), 'Run: lea doctor');
}
