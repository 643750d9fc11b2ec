import { createHash } from 'node:crypto';
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { LeaError } from '../../errors.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { readReplaceable } from '../../system/files.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';

/** Ends the fix for an engine that cannot be used. */
export const OR_BUBBLEWRAP = process.platform === 'linux' ? '\nOr do without an engine: lea --backend bubblewrap' : '';

const clientSchema = z.object({ currentContext: z.string().optional() });
const contextSchema = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

/** The socket of the engine that the user has set up, whether or not it is running. */
export function findEngine(
  env: HostEnvironment,
  home: string,
  systemSocket = '/var/run/docker.sock',
): string | undefined {
  if (env.DOCKER_HOST) return socketOf(env.DOCKER_HOST, 'DOCKER_HOST');

  const clientDirectory = env.DOCKER_CONFIG || join(home, '.docker');
  const context =
    env.DOCKER_CONTEXT || readReplaceable(join(clientDirectory, 'config.json'), clientSchema)?.currentContext;
  if (context && context !== 'default') return contextSocket(clientDirectory, context);

  // An engine that is installed but has not run since the boot has no socket yet.
  const installedEngine = findProgram('dockerd', SYSTEM_PATH) && systemSocket;
  return [systemSocket, ...userSockets(env, home)].find(isPresent) ?? installedEngine;
}

export function userSockets(env: HostEnvironment, home: string): string[] {
  const directories = ['.docker/run', '.colima/default', '.orbstack/run'].map((directory) => join(home, directory));
  return [...(env.XDG_RUNTIME_DIR ? [env.XDG_RUNTIME_DIR] : []), ...directories].map((path) =>
    join(path, 'docker.sock'),
  );
}

function contextSocket(clientDirectory: string, context: string): string {
  const directory = createHash('sha256').update(context).digest('hex');
  const meta = readReplaceable(join(clientDirectory, 'contexts', 'meta', directory, 'meta.json'), contextSchema);
  if (meta) return socketOf(meta.Endpoints.docker.Host, `The Docker context ${context}`);
  throw new LeaError(
    `The Docker context ${context} does not exist.`,
    `Choose another with: docker context use NAME${OR_BUBBLEWRAP}`,
  );
}

function socketOf(host: string, where: string): string {
  if (host.startsWith('unix:///')) return host.slice('unix://'.length);
  throw new LeaError(
    `${where} names an engine that is not behind a local socket, and so may not see your files.`,
    `Point it at a unix:// socket.${OR_BUBBLEWRAP}`,
  );
}

function isPresent(path: string): boolean {
  try {
    lstatSync(path);
    return true;
  } catch {
    return false;
  }
}
