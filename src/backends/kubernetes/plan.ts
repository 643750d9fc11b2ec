import { KUBERNETES_DEFAULTS } from '../../config/kubernetes.ts';
import type { Limits, SandboxPlan } from '../backend.ts';

export interface Images {
  agent: string;
  proxy: string;
}

/** A part of the agent's volume, and where its container sees it. */
export interface VolumeMount {
  subPath: string;
  target: string;
  writable: boolean;
  isFile: boolean;
}

/** All that a sandbox's objects are made from. */
export interface PodPlan {
  images: Images;
  /** Parents come first. */
  mounts: VolumeMount[];
  limits: Limits;
  runtimeClass?: string | undefined;
  storageClass?: string | undefined;
  volumeSize: string;
  /** How long the pods go on without a word from a monitor. */
  deadlineSeconds: number;
}

export function podPlanOf(
  { cluster = KUBERNETES_DEFAULTS, limits, runtime }: SandboxPlan,
  images: Images,
  mounts: VolumeMount[],
): PodPlan {
  return {
    images,
    mounts,
    limits,
    runtimeClass: runtime === 'default' ? undefined : runtime,
    storageClass: cluster.storageClass ?? undefined,
    volumeSize: cluster.volumeSize,
    deadlineSeconds: Math.ceil(cluster.deadlineHours * 3600),
  };
}
