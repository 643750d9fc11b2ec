import type { Link, SandboxPlan } from '../backends/backend.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import { INSIDE } from '../policy/inside.ts';
import { POD } from '../protocol/pods.ts';
import type { User } from '../system/user.ts';
import { arrangeMounts, type Mount, samePath } from '../workspace/mounts/arrange.ts';
import type { PlaceFiles } from './identity.ts';

export interface PlanInputs {
  workspace: string;
  files: PlaceFiles;
  agentStore: string;
  user: User;
  image: SandboxPlan['image'];
  authorities: string[];
  /** Directories that stay read-only where a writable mount holds them. */
  protect: string[];
  /** Beside and over the workspace. */
  mounts?: Mount[];
  links?: Link[];
  readOnly?: string[];
  isTask?: boolean;
  task?: SandboxPlan['task'];
  isOnCluster?: boolean;
}

const LIMITS = ['cpus', 'memory', 'pids'] as const;

export function makePlan({ settings, sourceOf }: ResolvedSettings, inputs: PlanInputs): SandboxPlan {
  const { workspace, files } = inputs;
  const isReadOnly = settings.autonomy === 'read-only';
  const shown = [samePath(workspace, true), ...(inputs.mounts ?? [])].map((mount) =>
    isReadOnly ? { ...mount, writable: false } : mount,
  );
  return {
    id: files.id,
    workspace,
    directory: files.directory,
    user: inputs.isOnCluster ? inPod(inputs.user) : inputs.user,
    mounts: [
      { source: files.home, target: INSIDE.home, writable: true },
      { source: inputs.agentStore, target: INSIDE.agents, writable: false },
      { source: files.mirror, target: INSIDE.host, writable: false },
      { source: files.kube, target: INSIDE.kube, writable: false },
      { source: files.gitSettings, target: INSIDE.gitSettings, writable: false },
      ...arrangeMounts(shown, inputs.protect),
    ],
    ...(inputs.links?.length && { links: inputs.links }),
    hidden: [],
    readOnly: inputs.readOnly ?? [],
    ...(inputs.isTask && { isTask: true }),
    ...(inputs.task && { task: inputs.task }),
    autonomy: settings.autonomy,
    limits: { ...settings.limits, required: LIMITS.filter((name) => sourceOf(`limits.${name}`).kind !== 'default') },
    image: inputs.image,
    authorities: inputs.authorities,
    locks: [],
    runtime: settings.runtime,
    nested: settings.nested,
    allowGateway: settings.allowGateway,
    selinuxRelabel: settings.selinuxRelabel,
    ...(inputs.isOnCluster && { cluster: settings.kubernetes }),
  };
}

/** Nobody is root in a restricted pod. */
function inPod(user: User): User {
  return { ...user, name: user.uid === 0 ? 'lea' : user.name, uid: POD.uid, gid: POD.uid };
}
