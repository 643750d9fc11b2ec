import { KUBERNETES_DEFAULTS } from '../config/kubernetes.ts';
import type { BackendName } from '../config/names.ts';
import type { Settings } from '../config/schema.ts';
import { LeaError } from '../errors.ts';
import { findProgram, SYSTEM_PATH } from '../system/programs.ts';
import type { Backend, Host } from './backend.ts';
import { type Diagnosis, warn } from './diagnosis.ts';
import { findEngine } from './docker/discovery.ts';
import { findCluster, formatAddress, parseAddress } from './kubernetes/address.ts';
import { readClusterRecord, readClusters } from './kubernetes/record.ts';
import { NO_LOOKUPS } from './lookups.ts';

/** Where a user's own engine may listen, which no sandbox may be shown. */
export { userSockets } from './docker/discovery.ts';

export interface BackendChoice {
  name: BackendName;
  endpoint: string;
}

const PROGRAMS = { bubblewrap: 'bwrap', firejail: 'firejail' };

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
    const program = findProgram(PROGRAMS[name], `${SYSTEM_PATH}:${env.PATH ?? ''}`, [workspace]);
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

/** Backends load on demand, so that a launch pays only for its own. */
export async function openBackend({ name, endpoint }: BackendChoice, host: Host): Promise<Backend> {
  if (name === 'docker') return new (await import('./docker/backend.ts')).DockerBackend(endpoint, host);
  if (name === 'kubernetes') return new (await import('./kubernetes/backend.ts')).KubernetesBackend(endpoint, host);
  if (name === 'firejail') return new (await import('./firejail/backend.ts')).FirejailBackend(endpoint, host);
  return new (await import('./bubblewrap/backend.ts')).BubblewrapBackend(endpoint, host);
}

/** Throws if the backend does not answer at all. */
export async function diagnoseBackend({ name, endpoint }: BackendChoice, host: Host): Promise<Diagnosis> {
  if (name === 'kubernetes') return (await import('./kubernetes/diagnosis.ts')).diagnoseCluster(endpoint, host);
  if (name === 'docker') return (await import('./docker/diagnosis.ts')).diagnoseDocker(endpoint, host.paths.state);
  if (name === 'firejail') {
    const fix = 'Give such a program the proxy, or use --backend docker or bubblewrap.';
    // Firejail's walls are inspected at every start.
    return {
      checkUsable: async () => {},
      lookups: () => [warn('backend.lookups', `On firejail, ${NO_LOOKUPS}.`, fix)],
    };
  }
  const { checkBubblewrap } = await import('./bubblewrap/probe.ts');
  const { judgeLimits } = await import('./bubblewrap/limits/diagnosis.ts');
  return { checkUsable: () => checkBubblewrap(endpoint), limits: () => [judgeLimits()] };
}
