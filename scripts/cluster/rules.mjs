// Turns NetworkPolicies into nftables rules. IPv4 only, as the cluster is.

/** A namespace with this label set to `off` is as in a cluster that has no enforcer. */
export const SWITCH = 'testbed.lea.dev/network-policy';

const DIRECTIONS = {
  Egress: { rules: 'egress', peers: 'to', own: 'saddr', other: 'daddr' },
  Ingress: { rules: 'ingress', peers: 'from', own: 'daddr', other: 'saddr' },
};

const OPERATORS = {
  In: (value, values) => values.includes(value),
  NotIn: (value, values) => !values.includes(value),
  Exists: (value) => value !== undefined,
  DoesNotExist: (value) => value === undefined,
};

function selects({ matchLabels = {}, matchExpressions = [] }, object) {
  const labels = new Map(Object.entries(object?.metadata.labels ?? {}));
  return (
    Object.entries(matchLabels).every(([key, value]) => labels.get(key) === value) &&
    matchExpressions.every(({ key, operator, values }) => OPERATORS[operator](labels.get(key), values))
  );
}

/** The matches for one peer of a rule. */
function peerMatches({ ipBlock, podSelector = {}, namespaceSelector }, field, policy, endpoints) {
  if (ipBlock?.cidr.includes(':')) return [];
  if (ipBlock) {
    const exceptions = (ipBlock.except ?? []).map((range) => ` ip ${field} != ${range}`);
    return [`ip ${field} ${ipBlock.cidr}${exceptions.join('')}`];
  }
  const isInScope = ({ pod, namespace }) =>
    namespaceSelector ? selects(namespaceSelector, namespace) : pod.metadata.namespace === policy.metadata.namespace;
  return endpoints
    .filter((endpoint) => isInScope(endpoint) && selects(podSelector, endpoint.pod))
    .map(({ address }) => `ip ${field} ${address}`);
}

/** A port's name means what each of the `destinations` says that it does. */
function portMatches({ protocol = 'TCP', port, endPort }, destinations) {
  const transport = protocol.toLowerCase();
  if (port === undefined) return [`meta l4proto ${transport}`];
  if (typeof port === 'number') return [`${transport} dport ${port}${endPort ? `-${endPort}` : ''}`];
  return destinations.flatMap(({ pod, address }) =>
    pod.spec.containers
      .flatMap(({ ports = [] }) => ports)
      .filter((named) => named.name === port && named.protocol === protocol)
      .map(({ containerPort }) => `ip daddr ${address} ${transport} dport ${containerPort}`),
  );
}

/** What a pod may send or be sent, as a list of matches. An empty match is everything. */
function allowed(endpoint, type, policies, endpoints) {
  const { rules, peers, other } = DIRECTIONS[type];
  const applying = policies.filter(
    ({ metadata, spec }) =>
      metadata.namespace === endpoint.pod.metadata.namespace &&
      spec.policyTypes.includes(type) &&
      selects(spec.podSelector, endpoint.pod),
  );
  if (applying.length === 0 || endpoint.namespace.metadata.labels?.[SWITCH] === 'off') return [''];
  const destinations = type === 'Ingress' ? [endpoint] : endpoints;
  const anyOf = (list, matches) => (list?.length ? list.flatMap(matches) : ['']);
  return applying.flatMap((policy) =>
    (policy.spec[rules] ?? []).flatMap((rule) => {
      const ports = anyOf(rule.ports, (port) => portMatches(port, destinations));
      const addresses = anyOf(rule[peers], (peer) => peerMatches(peer, other, policy, endpoints));
      return addresses.flatMap((address) => ports.map((port) => `${address} ${port}`));
    }),
  );
}

/**
 * A script for `nft -f`, which replaces the table in one transaction. `addresses` has a pod's uid for each address.
 * An address in `range` whose pod is not known gets nothing through. The node reaches every pod, as the API promises.
 */
export function ruleset({ range, addresses, pods, namespaces, policies }) {
  const endpoints = addresses.flatMap(({ uid, address }) => {
    const pod = pods.find(({ metadata }) => metadata.uid === uid);
    const namespace = namespaces.find(({ metadata }) => metadata.name === pod?.metadata.namespace);
    return namespace ? [{ address, pod, namespace }] : [];
  });
  const chain = (type) => {
    const { rules, own } = DIRECTIONS[type];
    const accepted = endpoints.flatMap((endpoint) =>
      allowed(endpoint, type, policies, endpoints).map((match) => `ip ${own} ${endpoint.address} ${match} return`),
    );
    const lines = [...new Set(accepted), `ip ${own} ${range} drop`].map((line) => line.replace(/ +/g, ' '));
    return `chain ${rules} {\n    ${lines.join('\n    ')}\n  }`;
  };
  return `table inet policies
delete table inet policies
table inet policies {
  ${chain('Egress')}
  ${chain('Ingress')}
  chain forward {
    type filter hook forward priority -10
    ct state established,related accept
    jump egress
    jump ingress
  }
  chain input {
    type filter hook input priority -10
    iifname "veth*" meta nfproto ipv6 drop
    ct state established,related accept
    iifname != lo jump egress
  }
}
`;
}
