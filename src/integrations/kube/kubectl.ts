import { execFile } from 'node:child_process';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import type { ZodType } from 'zod';
import { LeaError } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { requireOutside } from '../../sandbox/exposure.ts';
import type { Caller } from '../../sandbox/target.ts';
import { parseStored } from '../../system/files.ts';
import { waypoints } from '../../system/links.ts';
import { findProgram } from '../../system/programs.ts';

/** Gives what kubectl printed. `fix` is for the user, should it fail. */
export type Kubectl = (args: string[], fix: string, input?: object) => Promise<string>;

const LIMITS = { timeout: 120_000, maxBuffer: 2 ** 26 };

/** The user's own kubectl. A kubeconfig can name programs to run, so nothing that steers it may lie in `hostile`. */
export function hostKubectl({ env, cwd, paths }: Pick<Caller, 'env' | 'cwd' | 'paths'>, hostile: string[]): Kubectl {
  const PATH = safePath(env.PATH ?? '', hostile);
  const program = findProgram('kubectl', PATH, hostile);
  if (!program) {
    throw new LeaError('There is no kubectl on your PATH, outside what a sandbox can write.', 'Install kubectl.');
  }
  const configs = (env.KUBECONFIG || join(paths.home, '.kube/config'))
    .split(delimiter)
    .filter(Boolean)
    .map((path) => resolve(cwd, path));
  for (const path of configs) {
    requireOutside(path, hostile, 'A kubeconfig can name programs to run. Keep yours outside every workspace.');
  }
  // A kuberc can add flags to any command.
  const variables = { ...env, PATH, KUBECONFIG: configs.join(delimiter), KUBERC: 'off' };

  return (args, fix, input) =>
    new Promise((done, fail) => {
      const child = execFile(program, args, { ...LIMITS, cwd: '/', env: variables }, (error, stdout, stderr) => {
        if (!error) return done(stdout);
        const said = error.killed ? 'it did not finish in time' : lastWords(stderr);
        fail(new LeaError(`kubectl ${args[0]} failed: ${said}`, fix));
      });
      child.stdin?.on('error', () => {}).end(input && JSON.stringify(input));
    });
}

/** The program that kubectl would start for a credential plugin's `command` must not be a sandbox's to change. */
export function checkPlugin(command: string, searchPath: string, hostile: string[]): void {
  const program = command.includes('/') ? command : findProgram(command, safePath(searchPath, hostile));
  if (program) requireOutside(program, hostile, 'Keep the credential plugin outside every workspace.');
}

function safePath(searchPath: string, hostile: string[]): string {
  const isSafe = (path: string) => !waypoints(path).some((point) => hostile.some((root) => isWithin(point, root)));
  return searchPath
    .split(delimiter)
    .filter((directory) => isAbsolute(directory) && isSafe(directory))
    .join(delimiter);
}

export function withFlags(kubectl: Kubectl, ...flags: string[]): Kubectl {
  return (args, fix, input) => kubectl([...args, ...flags], fix, input);
}

/** The answer may hold a credential, so the error does not quote it. */
export function parseAnswer<T>(text: string, schema: ZodType<T>): T {
  const value = parseStored(text, schema);
  if (value === undefined) throw new LeaError("lea cannot read kubectl's answer.", 'Use kubectl 1.24 or later.');
  return value;
}

export function listOf(items: object[]): object {
  return { apiVersion: 'v1', kind: 'List', items };
}

/** kubectl logs each retry, and repeats its complaint for each object. */
function lastWords(stderr: string): string {
  const lines = stderr.split('\n').filter((line) => line.trim() && !/^[IWE]\d{4} /.test(line));
  return [...new Set(lines)].slice(-3).join('\n') || 'it gave no reason';
}
