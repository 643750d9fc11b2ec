import { accessSync, constants } from 'node:fs';
import { findPaths } from '../config/paths.ts';
import { codeOf, LeaError } from '../errors.ts';
import type { Caller } from '../sandbox/target.ts';
import { createReporter } from './output.ts';

/** Its directory is looked up only when asked for, since most commands must work where there is none. */
export function currentCaller({ quiet = false }: { quiet?: boolean } = {}): Caller {
  const { env } = process;
  const hasRelativeHome = env.LEA_HOME && !/^(\/|~\/|~$)/.test(env.LEA_HOME);
  return {
    env,
    get cwd() {
      return currentDirectory();
    },
    paths: findPaths(env, hasRelativeHome ? currentDirectory() : '/'),
    report: createReporter(quiet),
  };
}

/** For a command that does more in a workspace, but needs none. */
export function hasCurrentDirectory(): boolean {
  try {
    accessSync(process.cwd(), constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function currentDirectory(): string {
  try {
    return process.cwd();
  } catch (error) {
    throw new LeaError(
      `The current directory ${codeOf(error) === 'ENOENT' ? 'has been deleted' : 'cannot be read'}.`,
      "Change to your project's directory with cd, and try again.",
    );
  }
}
