import { dirname } from 'node:path';
import { LeaError } from '../errors.ts';
import { plainText } from '../policy/text.ts';
import type { Program } from '../sandbox/program.ts';
import type { Execution } from './execute.ts';

// Programs in the sandbox open these files, so a link leads only to what the sandbox sees.

/** Reads one byte too many, to tell a file that is too large without reading all of it. */
export function reading(path: string, cwd: string, maxBytes: number): Program {
  const command = ['head', '-c', String(maxBytes + 1), '--', path];
  return { kind: 'command', command, judgeAs: { tool: 'readFile', cwd, kind: 'file', access: 'read', paths: [path] } };
}

export function writing(path: string, cwd: string): Program {
  const command = ['sh', '-c', 'mkdir -p -- "$1" && cat >"$2"', 'write', dirname(path), path];
  return {
    kind: 'command',
    command,
    judgeAs: { tool: 'writeFile', cwd, kind: 'file', access: 'write', paths: [path] },
  };
}

export function requireDone(verb: 'read' | 'write', path: string, { outcome, exitCode, stderr }: Execution): void {
  if (exitCode === 0) return;
  const [cause, fix] = {
    exited: [
      plainText(stderr.toString().trim().slice(0, 500)) || `exit code ${exitCode}`,
      'Check the path. The sandbox sees the workspace, its own home, and what is mounted.',
    ],
    'timed-out': ['it timed out', 'Check that it is an ordinary file, or raise timeoutMs.'],
    aborted: ['it was aborted', 'Try again.'],
  }[outcome] as [string, string];
  throw new LeaError(`Could not ${verb} ${path}: ${cause}.`, fix);
}
