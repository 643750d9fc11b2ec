// NetworkPolicies add up, so any other in the namespace can open what a sandbox's own close.

import type { V1LabelSelector, V1NetworkPolicy } from '@kubernetes/client-node';
import { LeaError } from '../../errors.ts';
import { some } from '../../policy/text.ts';
import type { Cluster } from './cluster.ts';
import { LABELS } from './objects.ts';

type Labels = Record<string, string>;
type Labelled = Record<'agent' | 'proxy', { labels: Labels }>;

const IDENTITY = [LABELS.owner, LABELS.sandbox];

export async function checkPolicies(cluster: Cluster, pods: Labelled): Promise<void> {
  const openings = findOpenings(await cluster.list('NetworkPolicy', {}), pods);
  if (openings.length === 0) return;
  throw new LeaError(
    `lea runs nothing in the namespace ${cluster.address.namespace}, because NetworkPolicies add up: ${some(openings)}.`,
    `Set kubernetes.namespace to a namespace without such a policy, or add to its podSelector's matchExpressions: {key: ${LABELS.sandbox}, operator: DoesNotExist}`,
  );
}

/** In words, each policy that is not the sandbox's own and lets something through its walls. */
export function findOpenings(policies: V1NetworkPolicy[], { agent, proxy }: Labelled): string[] {
  return policies.flatMap(({ metadata, spec }) => {
    const labels = metadata?.labels ?? {};
    if (!spec || IDENTITY.every((key) => key in labels && labels[key] === agent.labels[key])) return [];
    // Rules of a type that is not listed have no effect. With no list, any rules count.
    const allows = (type: string, rules: unknown[] | undefined) =>
      Boolean(rules?.length) && (!spec.policyTypes?.length || spec.policyTypes.includes(type));
    const [isIn, isOut] = [allows('Ingress', spec.ingress), allows('Egress', spec.egress)];
    const ways = [
      isOut && selects(spec.podSelector, agent.labels) && "out of the agent's pod",
      isIn && selects(spec.podSelector, agent.labels) && "into the agent's pod",
      isIn && selects(spec.podSelector, proxy.labels) && "into the proxy's pod",
    ].filter(Boolean);
    return ways.length === 0 ? [] : `the policy ${metadata?.name} allows traffic ${ways.join(' and ')}`;
  });
}

/** An empty selector selects every pod, and so, to be safe, does an operator that is not known. */
export function selects({ matchLabels, matchExpressions }: V1LabelSelector = {}, labels: Labels): boolean {
  const held = new Map(Object.entries(labels));
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => held.get(key) === value) &&
    (matchExpressions ?? []).every(({ key, operator, values }) => {
      const isAmong = (values ?? []).some((value) => value === held.get(key));
      if (operator === 'In') return isAmong;
      if (operator === 'NotIn') return !isAmong;
      if (operator === 'Exists') return held.has(key);
      if (operator === 'DoesNotExist') return !held.has(key);
      return true;
    })
  );
}
