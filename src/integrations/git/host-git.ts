import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import type { HostEnvironment } from '../../policy/environment.ts';

export interface HostSetting {
  /** As git prints it: `remote.origin.url`. */
  key: string;
  /** None stands for true. */
  value: string | undefined;
  file: string;
}

/** All that decides which files git reads, apart from the directory. */
export const GIT_VARIABLES = ['XDG_CONFIG_HOME', 'GIT_CONFIG_GLOBAL', 'GIT_CONFIG_SYSTEM', 'GIT_CONFIG_NOSYSTEM'];

/** A pipe in the place of a repository's file would make git wait for ever. */
const PATIENCE_MS = 3_000;

/** The system's and the user's settings as they apply in a directory. Listing them runs no program that they name. */
export async function askGit(git: string, cwd: string, env: HostEnvironment, home: string): Promise<HostSetting[]> {
  const { stdout } = await promisify(execFile)(git, ['config', '--list', '-z', '--show-scope', '--show-origin'], {
    cwd,
    env: { ...Object.fromEntries(GIT_VARIABLES.map((name) => [name, env[name]])), HOME: home },
    timeout: PATIENCE_MS,
    killSignal: 'SIGKILL',
  });
  return [...stdout.matchAll(/([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/gy)].flatMap(
    ([, scope = '', origin = '', key = '', value]) =>
      // Apple's git has a file of defaults, whose scope it calls unknown.
      ['system', 'global', 'unknown'].includes(scope) && origin.startsWith('file:')
        ? { key, value, file: resolve(cwd, origin.slice('file:'.length)) }
        : [],
  );
}
