import { KUBERNETES_DEFAULTS } from '../config/kubernetes.ts';
import { BACKENDS, type BackendName } from '../config/names.ts';
import type { Settings } from '../config/schema.ts';
import { LeaError } from '../errors.ts';
import { findProgram, SYSTEM_PATH } from '../system/programs.ts';
import type { Backend, Host } from './backend.ts';
import { findEngine } from './docker/discovery.ts';
import { findCluster, formatAddress, parseAddress } from './kubernetes/address.ts';
import { readClusterRecord, readClusters } from './kubernetes/record.ts';

/** Where a user's own engine may listen, which no sandbox may be shown. */
export { userSockets } from './docker/discovery.ts';

export interface BackendChoice {
  name: BackendName;
  endpoint: string;
}

/** Backends load on demand, so that a launch pays only for its own. */
const IMPORTS: Record<BackendName, () => Promise<new (endpoint: string, host: Host) => Backend>> = {
  docker: async () => (await import('./docker/backend.ts')).DockerBackend,
  bubblewrap: async () => (await import('./bubblewrap/backend.ts')).BubblewrapBackend,
  firejail: async () => (await import('./firejail/backend.ts')).FirejailBackend,
  kubernetes: async () => (await import('./kubernetes/backend.ts')).KubernetesBackend,
};

/** An engine that is set up is used even if it is stopped: changing walls unasked would be a surprise. */
export function chooseBackend(
  wanted: Settings['backend'],
  { env, paths }: Host,
  workspace: string,
  cluster = KUBERNETES_DEFAULTS,
): BackendChoice {
  if (wanted === 'kubernetes') return onCluster(formatAddress(findCluster(cluster, env, paths.home)));
  const socket = wanted === 'auto' || wanted === 'docker' ? findEngine(env, paths.home) : undefined;
  if (socket !== undefined) return { name: 'docker', endpoint: socket };
  if (wanted === 'docker' || (wanted === 'auto' && process.platform !== 'linux')) {
    throw new LeaError('No Docker engine was found.', 'Install Docker Engine 28 or later, or set DOCKER_HOST.');
  }
  if (process.platform !== 'linux') throw new LeaError(`${wanted} needs Linux.`, 'Use --backend docker.');

  for (const name of wanted === 'auto' ? (['bubblewrap', 'firejail'] as const) : [wanted]) {
    const program = findProgram(BACKENDS[name].program, `${SYSTEM_PATH}:${env.PATH ?? ''}`, [workspace]);
    if (program !== undefined) return { name, endpoint: program };
  }
  const missing = wanted === 'auto' ? 'bubblewrap' : wanted;
  throw new LeaError(
    wanted === 'auto' ? 'Neither a Docker engine nor bubblewrap was found.' : `${wanted} is not installed.`,
    `Install the ${missing} package, for instance with: sudo apt-get install ${missing}`,
  );
}

function onCluster(endpoint: string): BackendChoice {
  return { name: 'kubernetes', endpoint };
}

/** The cluster on which a task has its volumes. `directory` is its sandbox's. */
export function recordedCluster(directory: string): BackendChoice | undefined {
  const record = readClusterRecord(directory);
  return record && onCluster(record.endpoint);
}

/** Every cluster on which this state directory may have objects. */
export function usedClusters(paths: Host['paths']): BackendChoice[] {
  return readClusters(paths)?.endpoints.map(onCluster) ?? [];
}

/** The user's files that say what builds the walls, and can name a program to run. */
export function filesOf({ name, endpoint }: BackendChoice): string[] {
  return name === 'kubernetes' ? parseAddress(endpoint).kubeconfig : [endpoint];
}

export function describeChoice({ name, endpoint }: BackendChoice): string {
  if (name !== 'kubernetes') return endpoint;
  const { context, namespace } = parseAddress(endpoint);
  return `${context}/${namespace}`;
}

export async function openBackend({ name, endpoint }: BackendChoice, host: Host): Promise<Backend> {
  return new (await IMPORTS[name]())(endpoint, host);
}
