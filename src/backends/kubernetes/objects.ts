// The objects of one sandbox, as data.

import type {
  V1Container,
  V1NetworkPolicy,
  V1NetworkPolicySpec,
  V1PersistentVolumeClaim,
  V1Pod,
  V1PodSpec,
  V1Secret,
  V1Volume,
} from '@kubernetes/client-node';
import { INSIDE, PROXY_ENVIRONMENT } from '../../policy/inside.ts';
import { POD } from '../../protocol/pods.ts';
import { GUEST_NODE, PROXY_NODE } from '../../system/installation.ts';
import { mountPointsCommand } from './mount-points.ts';
import type { PodPlan } from './plan.ts';
import { agentResources, HELPER_RESOURCES, PROBE_RESOURCES, PROXY_RESOURCES } from './resources.ts';

export const LABELS = { owner: 'dev.lea.owner', sandbox: 'dev.lea.sandbox', role: 'dev.lea.role' } as const;

/** Each has a pod and a volume. */
export type Role = 'agent' | 'proxy';
export type PodRole = Role | 'probe' | 'reader';

export interface Identity {
  /** The random id of a state directory. */
  owner: string;
  sandbox: string;
}

/** Longer than the other pods are waited for. */
const PROBE_SECONDS = 15 * 60;
const READER_SECONDS = 60 * 60;

/** The kubelet sets these whatever `enableServiceLinks` says. */
const NO_SERVICE_VARIABLES = [
  ...['SERVICE_HOST', 'SERVICE_PORT', 'SERVICE_PORT_HTTPS', 'PORT'],
  ...['', '_PROTO', '_PORT', '_ADDR'].map((part) => `PORT_443_TCP${part}`),
].map((name) => ({ name: `KUBERNETES_${name}`, value: '' }));

const LOW_PORTS = [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '0' }];

/** A bare pod is not started again elsewhere. */
const NO_EVICTION = {
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
  'karpenter.sh/do-not-disrupt': 'true',
};

const inMemory = (name: string): V1Volume => ({ name, emptyDir: { medium: 'Memory' } });
const OWN_MOUNTS = [
  { name: 'volume', mountPath: POD.volume },
  { name: 'scratch', mountPath: POD.scratch },
];

export function nameOf({ owner, sandbox }: Identity, part: PodRole | 'seal' | `${Role}-reader`): string {
  return `lea-${sandbox}-${owner}-${part}`;
}

export function labelsOf({ owner, sandbox }: Identity, role?: PodRole): Record<string, string> {
  return { [LABELS.owner]: owner, [LABELS.sandbox]: sandbox, ...(role && { [LABELS.role]: role }) };
}

export function agentPod(id: Identity, plan: PodPlan): V1Pod {
  const onDisk = (name: string): V1Volume => ({ name, emptyDir: { sizeLimit: plan.volumeSize } });
  const scratch = Object.entries({
    [INSIDE.tmp]: onDisk('tmp'),
    '/var/tmp': onDisk('var-tmp'),
    '/dev/shm': inMemory('shm'),
    [INSIDE.run]: inMemory('run'),
  }).filter(([path]) => !plan.mounts.some(({ target }) => target === path));
  const guest = [INSIDE.node, ...GUEST_NODE, `${INSIDE.guest}/guest.cjs`, 'reside-in-pod'];
  return pod(id, 'agent', {
    runtimeClassName: plan.runtimeClass,
    hostname: id.sandbox.length <= 63 ? id.sandbox : undefined,
    securityContext: { sysctls: LOW_PORTS },
    containers: [
      container('sidecar', plan.images.agent, {
        command: [INSIDE.node, ...GUEST_NODE, POD.sidecar, 'serve', String(plan.deadlineSeconds)],
        // The proof learns the API server's address from the service variables.
        env: [],
        volumeMounts: OWN_MOUNTS,
        // The next container waits for this, which is quicker than an init container.
        lifecycle: { postStart: { exec: { command: mountPointsCommand(POD.volume, plan.mounts) } } },
      }),
      container('agent', plan.images.agent, {
        command: [INSIDE.perl, '-f', `${INSIDE.guest}/dial.pl`, String(POD.guestPort), process.arch, ...guest],
        resources: agentResources(plan.limits),
        volumeMounts: [
          ...scratch.map(([mountPath, { name }]) => ({ name, mountPath })),
          ...plan.mounts.map(({ subPath, target, writable }) => ({
            name: 'volume',
            subPath,
            mountPath: target,
            readOnly: !writable,
          })),
        ],
      }),
    ],
    volumes: [...ownVolumes(id, 'agent'), ...scratch.map(([, volume]) => volume)],
  });
}

export function proxyPod(id: Identity, plan: PodPlan): V1Pod {
  const options = ['--address=$(POD_IP)', '--stop=stop', `--deadline=${plan.deadlineSeconds}`];
  return pod(id, 'proxy', {
    restartPolicy: 'OnFailure',
    dnsPolicy: 'ClusterFirst',
    // Or every name would be tried under the cluster's own domains first.
    dnsConfig: { options: [{ name: 'ndots', value: '1' }] },
    securityContext: { sysctls: LOW_PORTS },
    containers: [
      container('proxy', plan.images.proxy, {
        command: [INSIDE.node, ...PROXY_NODE, POD.proxy, ...options],
        workingDir: POD.scratch,
        resources: PROXY_RESOURCES,
        env: [
          ...NO_SERVICE_VARIABLES,
          ...Object.entries(PROXY_ENVIRONMENT).map(([name, value]) => ({ name, value })),
          { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
        ],
        volumeMounts: [...OWN_MOUNTS, { name: 'seal', mountPath: `${POD.scratch}/seal`, readOnly: true }],
      }),
    ],
    volumes: [
      ...ownVolumes(id, 'proxy'),
      { name: 'seal', secret: { secretName: nameOf(id, 'seal'), defaultMode: 0o440 } },
    ],
  });
}

export function probePod(id: Identity, plan: PodPlan): V1Pod {
  const command = [INSIDE.node, POD.sidecar, 'listen'];
  return pod(id, 'probe', {
    activeDeadlineSeconds: PROBE_SECONDS,
    terminationGracePeriodSeconds: 0,
    containers: [container('probe', plan.images.proxy, { command, env: [], resources: PROBE_RESOURCES })],
  });
}

export function readerPod(id: Identity, role: Role, plan: PodPlan): V1Pod {
  const command = [INSIDE.node, POD.sidecar, 'read'];
  const reader = pod(id, 'reader', {
    activeDeadlineSeconds: READER_SECONDS,
    containers: [container('reader', plan.images.proxy, { command, volumeMounts: OWN_MOUNTS })],
    volumes: ownVolumes(id, role),
  });
  return { ...reader, metadata: { ...reader.metadata, name: nameOf(id, `${role}-reader`) } };
}

export function volumeClaim(id: Identity, role: Role, plan: PodPlan): V1PersistentVolumeClaim {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: metadataOf(id, role),
    spec: {
      accessModes: ['ReadWriteOnce'],
      storageClassName: plan.storageClass,
      // The proxy keeps only its logs.
      resources: { requests: { storage: role === 'agent' ? plan.volumeSize : '1Gi' } },
    },
  };
}

export function sealSecret(id: Identity, key: Buffer): V1Secret {
  const metadata = { ...metadataOf(id, 'proxy'), name: nameOf(id, 'seal') };
  return { apiVersion: 'v1', kind: 'Secret', metadata, data: { key: key.toString('base64') } };
}

/** As the API server stores them, with no empty list, so that an edit shows. */
export function networkPolicies(id: Identity): V1NetworkPolicy[] {
  const peers = (...roles: PodRole[]) => roles.map((role) => ({ podSelector: { matchLabels: labelsOf(id, role) } }));
  // The client's types call it `_from`, and only its generated API renames that.
  const from = (...roles: PodRole[]): object => ({ from: peers(...roles) });
  const policy = (role: PodRole, rules: Pick<V1NetworkPolicySpec, 'ingress' | 'egress'>): V1NetworkPolicy => ({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: metadataOf(id, role),
    spec: { podSelector: { matchLabels: labelsOf(id, role) }, policyTypes: ['Ingress', 'Egress'], ...rules },
  });
  return [
    policy('agent', { egress: [{ to: peers('proxy'), ports: [{ protocol: 'TCP' }] }] }),
    policy('proxy', { ingress: [from('agent')], egress: [{}] }),
    // Open to both, so that a block is the work of their policies and not of a default in the namespace.
    policy('probe', { ingress: [from('agent', 'proxy')], egress: [{ to: peers('agent', 'proxy') }] }),
    policy('reader', {}),
  ];
}

function metadataOf(id: Identity, role: PodRole) {
  return { name: nameOf(id, role), labels: { 'app.kubernetes.io/managed-by': 'lea', ...labelsOf(id, role) } };
}

function ownVolumes(id: Identity, role: Role): V1Volume[] {
  return [{ name: 'volume', persistentVolumeClaim: { claimName: nameOf(id, role) } }, inMemory('scratch')];
}

function pod(id: Identity, role: PodRole, spec: V1PodSpec): V1Pod {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { ...metadataOf(id, role), annotations: NO_EVICTION },
    spec: {
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      dnsPolicy: 'None',
      dnsConfig: { nameservers: [POD.resolver] },
      // The images and the agents in them are built on the host.
      nodeSelector: {
        'kubernetes.io/os': 'linux',
        'kubernetes.io/arch': process.arch === 'x64' ? 'amd64' : process.arch,
      },
      ...spec,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: POD.uid,
        runAsGroup: POD.uid,
        fsGroup: POD.uid,
        fsGroupChangePolicy: 'OnRootMismatch',
        seccompProfile: { type: 'RuntimeDefault' },
        ...spec.securityContext,
      },
    },
  };
}

function container(name: string, image: string, rest: Partial<V1Container>): V1Container {
  return {
    name,
    image,
    imagePullPolicy: image.includes('@sha256:') ? 'IfNotPresent' : 'Always',
    env: NO_SERVICE_VARIABLES,
    resources: HELPER_RESOURCES,
    terminationMessagePolicy: 'FallbackToLogsOnError',
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    ...rest,
  };
}
