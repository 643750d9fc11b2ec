import { dirname, join } from 'node:path';
import { userSockets } from '../backends/select.ts';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { type Client, INSTALLATION, thisClient } from '../system/installation.ts';
import { realPath, waypoints } from '../system/links.ts';
import { accountHome } from '../system/user.ts';
import { requireDirectory } from '../workspace/locate.ts';
import { checkWorkspace, type Guarded } from '../workspace/mounts/guard.ts';
import { knownSandboxes, writableBy } from './record.ts';
import { isStarted } from './state.ts';
import type { Caller, SandboxTarget } from './target.ts';

export const BUILDER = "a container engine's socket, a kubeconfig, or the program that builds sandboxes";

/** Refuses a workspace that would put lea's settings, state or programs, or an engine, in the sandbox's hands. */
export function checkExposure(caller: Caller, target: SandboxTarget): void {
  const { place, overrides } = target;
  const known = knownSandboxes(caller.paths);
  requireDirectory(place.workspace);
  checkWorkspace(place.workspace, homesOf(caller), offLimits(caller, target, known));
  if (overrides.configFile !== undefined) {
    // The monitor reads it, and has other descriptors.
    if (/^\/(dev\/(fd\/|stdin$)|proc\/self\/)/.test(overrides.configFile)) {
      throw new LeaError(
        `--config ${overrides.configFile} is not a file that lea can read again.`,
        'Save the settings in a file.',
      );
    }
    const hostile = known.flatMap(({ record }) => writableBy(record));
    requireOutside(overrides.configFile, hostile, 'Keep settings outside every workspace.');
  }
}

export function requireOutside(path: string, hostile: string[], fix: string): void {
  const route = waypoints(path);
  const holder = hostile.find((directory) => route.some((point) => isWithin(point, directory)));
  if (holder) throw new LeaError(`${path} lies in ${holder}, which a sandbox can write.`, fix);
}

export function homesOf({ paths }: Caller): string[] {
  return [paths.home, realPath(accountHome() ?? paths.home)];
}

/** What no sandbox may see. */
export function offLimits(
  { env, paths, client }: Caller,
  { overrides }: SandboxTarget,
  known: ReturnType<typeof knownSandboxes>,
): Guarded[] {
  const running = known.filter(({ files }) => isStarted(files));
  return guard({
    "lea's settings": [paths.settings, paths.configFile, paths.variablesFile, overrides.configFile],
    "another sandbox's settings": running.map(({ record }) => record.overrides.configFile),
    "lea's state": [paths.stateAsNamed],
    'the Node that runs lea': [process.execPath, client?.node],
    [BUILDER]: ['/var/run/docker.sock', ...userSockets(env, paths.home)],
    'your credentials': ['.ssh', '.gnupg', '.aws'].map((name) => join(paths.home, name)),
    "Docker's settings": [env.DOCKER_CONFIG || join(paths.home, '.docker')],
  });
}

/** The same, for what is known only once the settings have been read. */
export function checkTrusted(workspace: string, builders: string[], certificates: string[]): void {
  checkWorkspace(workspace, [], guard({ 'a certificate in caCertificates': certificates, [BUILDER]: builders }));
}

export function guard(lists: Record<string, (string | undefined)[]>): Guarded[] {
  return Object.entries(lists).map(([what, list]) => ({
    what,
    waypoints: list.flatMap((path) => (path ? waypoints(path) : [])),
  }));
}

/** lea's own code, and the directories of the links that it was started through, unless another program was. */
export function installationDirectories({ main, installation }: Client = thisClient()): string[] {
  const route = waypoints(main ?? '/');
  const links = isWithin(route.at(-1) ?? '/', installation) ? route.slice(0, -1) : [];
  return [INSTALLATION, installation, ...links.map((link) => dirname(link)).filter((directory) => directory !== '/')];
}
