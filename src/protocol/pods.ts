import { INSIDE } from '../policy/inside.ts';

/** Where things are in the pods of a sandbox on a cluster. The agent's container sees none of these paths. */
export const POD = {
  /** The `restricted` level of Pod Security rules out root. */
  uid: 1000,
  /** In both images. */
  sidecar: '/lea/sidecar.cjs',
  joiner: '/lea/join.pl',
  proxy: '/lea/proxy.cjs',
  /** The agents that the image has, named as in the store. The agent's container does see these. */
  stock: '/lea/stock',
  /** The pod's own volume, whole. */
  volume: '/lea/volume',
  /** In memory, and gone with the pod. The proxy works there, and its Secret is mounted at `seal/`. */
  scratch: '/lea/shared',
  /** Where the sidecar takes a monitor's connection, and a proof's. */
  socket: '/lea/shared/sidecar.sock',
  proberSocket: '/lea/shared/prober.sock',
  /** On the loopback of the agent's pod. */
  resolver: '127.0.0.53',
  guestPort: 8416,
  probePort: 8417,
} as const;

/** Joins an exec's stream to a socket of its container. */
export function joinCommand(socket: string): string[] {
  return [INSIDE.perl, '-f', POD.joiner, socket];
}

/** How long a program in a pod may take to start. Its share of a node that starts many pods at once is small. */
export const BUSY_NODE_MS = 120_000;
