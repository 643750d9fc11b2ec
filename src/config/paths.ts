import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import type { HostEnvironment } from '../policy/environment.ts';
import { realPath } from '../system/links.ts';

export interface Paths {
  /** The user's home directory. */
  home: string;
  settings: string;
  configFile: string;
  variablesFile: string;
  /** As the user named it; `state` has its links resolved. */
  stateAsNamed: string;
  state: string;
}

export function findPaths(env: HostEnvironment, cwd: string): Paths {
  const home = resolve(env.HOME || homedir());
  // The XDG specification says to ignore a relative path.
  const xdg = (value: string | undefined, fallback: string) =>
    join(value && isAbsolute(value) ? value : join(home, fallback), 'lea');
  const leaHome = env.LEA_HOME ? resolve(cwd, expandHome(env.LEA_HOME, home)) : undefined;
  const settings = leaHome ?? xdg(env.XDG_CONFIG_HOME, '.config');
  const state = leaHome ? join(leaHome, 'state') : xdg(env.XDG_STATE_HOME, '.local/state');
  return {
    home: realPath(home),
    settings,
    configFile: join(settings, 'config.yaml'),
    variablesFile: join(settings, 'lea.conf'),
    stateAsNamed: state,
    state: realPath(state),
  };
}

export function expandHome(path: string, home: string): string {
  return path === '~' || path.startsWith('~/') ? join(home, path.slice(1)) : path;
}

export function lockPath(paths: Pick<Paths, 'state'>, name: string): string {
  return join(paths.state, 'locks', name);
}

export function agentStore(paths: Paths): string {
  return join(paths.state, 'agents');
}
