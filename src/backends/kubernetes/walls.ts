// What the proof tries, and what its results mean.

import { isIPv6 } from 'node:net';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { some } from '../../policy/text.ts';
import { POD } from '../../protocol/pods.ts';
import type { Target, Whereabouts } from '../../protocol/probe.ts';

export type Side = 'agent' | 'proxy' | 'probe';
type Place = Side | 'dns' | 'api' | 'node';

export interface Attempt extends Target {
  from: Side;
  to: Place;
  /** A `control` must be answered and a `wall` must not. A `gauge` only shows how long an answer takes. */
  kind: 'control' | 'wall' | 'gauge';
}

export interface Result extends Attempt {
  ms: number | null;
}

export interface Layout {
  agent: Whereabouts;
  proxy: Whereabouts;
  probe: Whereabouts | undefined;
  /** The one of its addresses at which the proxy listens. */
  proxyAddress: string;
  node: string;
}

const [KUBELET_PORT, API_PORT] = [10250, 443];
const [LEAST_WAIT_MS, LONGEST_WAIT_MS] = [200, 4000];
const ROUND_TRIPS = 8;

const NAMES: Record<Place, string> = {
  agent: "the agent's pod",
  proxy: "the sandbox's proxy",
  probe: 'another pod',
  dns: "the cluster's DNS",
  api: 'the API server',
  node: 'its node',
};

/** A rejection looks like a closed port, so the walls between pods are tried only at ports that are known to be open. */
export function planAttempts({ agent, proxy, probe, proxyAddress, node }: Layout): Attempt[] {
  const tcp = (to: Place, hosts: string[], port: number) =>
    hosts.map((host) => ({ to, protocol: 'tcp' as const, host, port }));
  const both = (to: Place, hosts: string[], port: number) =>
    tcp(to, hosts, port).flatMap((target) => [target, { ...target, protocol: 'udp' as const }]);
  const by = (from: Side, kind: Attempt['kind'], targets: (Target & { to: Place })[]) =>
    targets.map((target) => ({ ...target, from, kind }));

  const itsProxy = tcp('proxy', [proxyAddress], INSIDE.proxyPort);
  const otherPod = both('probe', probe?.addresses ?? [], POD.probePort);
  const services = [
    ...both('dns', proxy.resolvers, INSIDE.dnsPort),
    ...tcp('api', agent.apiServers, API_PORT),
    ...tcp('node', [node], KUBELET_PORT),
  ];
  const proxyElsewhere = proxy.addresses.filter((address) => address !== proxyAddress);
  const sandbox = [
    ...itsProxy,
    ...tcp('proxy', proxyElsewhere, proxy.port),
    ...tcp('agent', agent.addresses, agent.port),
  ];
  return [
    ...by('agent', 'control', itsProxy),
    ...by('proxy', 'control', otherPod),
    ...by('proxy', 'gauge', services),
    ...by('agent', 'wall', [...otherPod, ...services]),
    ...by('probe', 'wall', probe ? sandbox : []),
  ];
}

/** How long a silence must last, given how long the answers took. */
export function silenceFor(results: Result[]): number {
  const slowest = Math.max(0, ...results.map(({ ms }) => ms ?? 0));
  return Math.min(LONGEST_WAIT_MS, Math.max(LEAST_WAIT_MS, Math.ceil(slowest * ROUND_TRIPS)));
}

/** Whether the answers came so soon that one through a wall would have been heard too. */
export function isConclusive(results: Result[], waitMs: number): boolean {
  return results.every(({ ms }) => (ms ?? 0) <= waitMs / 2);
}

export function findBreach(results: Result[]): LeaError | undefined {
  const reached = results.filter(({ kind, ms }) => kind === 'wall' && ms !== null);
  if (reached.length === 0) return undefined;
  const sentences = (['agent', 'probe'] as const).flatMap((side) => {
    const targets = reached.filter(({ from }) => from === side);
    return targets.length === 0 ? [] : `${NAMES[side]} reached ${describe(targets)}`;
  });
  const cause = `lea runs nothing in this sandbox, because ${sentences.join('; and ')}.`;
  if (reached.every(({ to }) => to === 'node')) {
    return new LeaError(
      `${cause} The cluster's network plugin seems to exempt a pod's own node from NetworkPolicy.`,
      "Ask the cluster's administrator to close the nodes to this namespace's pods, or use another cluster.",
    );
  }
  const isPodsWalled = results.some(({ kind, from, to, ms }) => {
    return kind === 'wall' && (from === 'probe' || to === 'probe') && ms === null;
  });
  if (isPodsWalled) {
    return new LeaError(
      `${cause} The cluster enforces NetworkPolicy only in part, or a cluster-wide policy overrides lea's.`,
      "Ask the cluster's administrator to exempt this namespace from any such policy, or use another cluster.",
    );
  }
  return new LeaError(
    `${cause} Most likely nothing in the cluster enforces NetworkPolicy.`,
    "Ask the cluster's administrator for a network plugin that does, or use another cluster or --backend docker.",
  );
}

export function findFailedControl(results: Result[]): LeaError | undefined {
  const silent = results.filter(({ kind, ms }) => kind === 'control' && ms === null);
  const from = silent[0]?.from;
  if (from === undefined) return undefined;
  const missed = `${NAMES[from]} did not reach ${describe(silent.filter((result) => result.from === from))}`;
  const likely = from === 'agent' ? 'The proxy has not started, or a' : 'A';
  return new LeaError(
    `The sandbox's walls cannot be proved, because ${missed}. ${likely} cluster-wide policy or a firewall is in the way.`,
    "Try again. If that fails too, ask the cluster's administrator to let this namespace's pods reach each other.",
  );
}

function describe(attempts: Attempt[]): string {
  const address = ({ protocol, host, port }: Target) =>
    `${protocol.toUpperCase()} ${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return [...new Set(attempts.map(({ to }) => to))]
    .map((place) => `${NAMES[place]} (${some(attempts.filter(({ to }) => to === place).map(address))})`)
    .join(', ');
}
