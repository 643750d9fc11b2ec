import { LeaError } from '../errors.ts';
import type { Host, SandboxPlan } from './backend.ts';
import { findEngine } from './docker/discovery.ts';
import type { BackendChoice } from './select.ts';

/** What builds a backend's images and runs its errands. A cluster does neither, so this machine's engine does. */
export function builderFor(choice: BackendChoice, host: Host): BackendChoice {
  return choice.name === 'kubernetes' ? { name: 'docker', endpoint: requireEngine(host) } : choice;
}

export function requireEngine({ env, paths }: Host): string {
  const socket = findEngine(env, paths.home);
  if (socket !== undefined) return socket;
  throw new LeaError(
    "No Docker engine was found, and a cluster's images and declared versions are prepared on this machine.",
    'Install Docker Engine 28 or later, or set DOCKER_HOST.',
  );
}

export function requireRegistry({ cluster }: SandboxPlan): string {
  if (cluster?.registry) return cluster.registry.replace(/\/$/, '');
  throw new LeaError(
    "kubernetes.registry is not set, so the cluster has nowhere to pull lea's images from.",
    'Name a registry that you can push to, like registry.example.com/team, with: lea config edit\nThen run: lea build --backend kubernetes',
  );
}
