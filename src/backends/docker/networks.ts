import { randomInt } from 'node:crypto';
import { LeaError } from '../../errors.ts';
import { type Engine, EngineError, type Labels, type NetworkFacts, type NetworkSpec } from './engine.ts';
import { hostClaims } from './host-routes.ts';
import { GATEWAY_MODE } from './isolation.ts';
import { LABEL, type Names } from './names.ts';
import { INTERNAL_POOLS, pickSubnet } from './subnets.ts';

const MTU = 'com.docker.network.driver.mtu';
const ATTEMPTS = 5;

export interface NetworkSurvey {
  existing: NetworkFacts[];
  taken: string[];
}

export async function surveyNetworks(engine: Engine): Promise<NetworkSurvey> {
  const [existing, claims] = await Promise.all([engine.listNetworks(), hostClaims()]);
  const subnets = existing.flatMap(({ IPAM }) => IPAM?.Config?.flatMap(({ Subnet }) => Subnet ?? []) ?? []);
  return { existing, taken: [...claims, ...subnets] };
}

/** Begins a sandbox's two networks. Each gives its subnet once it stands. */
export function createNetworks(
  engine: Engine,
  { existing, taken }: NetworkSurvey,
  names: Names,
  labels: Labels,
  isolated: boolean,
): Record<'internal' | 'egress', Promise<string>> {
  // One of lea's own has come late, and the engine's refusal of a second is the caller's to handle.
  const foreign = existing.find(
    ({ Name, Labels }) =>
      [names.internal, names.egress].includes(Name) && Labels?.[LABEL.owner] !== labels[LABEL.owner],
  );
  if (foreign) {
    const fix = `If nothing needs it, run: docker network rm ${foreign.Name}`;
    throw new LeaError(`A network named ${foreign.Name} exists, and lea did not make it.`, fix);
  }
  // Behind a VPN people lower the default bridge's MTU, and other networks do not inherit it.
  const mtu = existing.find(({ Name }) => Name === 'bridge')?.Options?.[MTU];

  const internal = create(engine, taken, {
    Name: names.internal,
    Internal: true,
    Options: isolated ? { [GATEWAY_MODE]: 'isolated' } : {},
    Labels: { ...labels, [LABEL.role]: 'internal' },
  });
  const egress = create(engine, taken, {
    Name: names.egress,
    Options: mtu ? { [MTU]: mtu } : {},
    Labels: { ...labels, [LABEL.role]: 'egress' },
  });
  return { internal, egress };
}

async function create(engine: Engine, taken: string[], spec: NetworkSpec): Promise<string> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const subnet = pickSubnet(taken, randomInt(2 ** 16), spec.Internal ? INTERNAL_POOLS : undefined);
    if (subnet === undefined) break;
    taken.push(subnet);
    try {
      const IPAM = { Driver: 'default', Config: [{ Subnet: subnet }] };
      await engine.createNetwork({ ...spec, Driver: 'bridge', EnableIPv6: false, IPAM });
      return subnet;
    } catch (error) {
      // Another launch may have taken the subnet since the listing.
      if (!(error instanceof EngineError && /overlap|fully subnetted/i.test(error.message))) throw error;
    }
  }
  throw noSubnetError();
}

export function noSubnetError(): LeaError {
  return new LeaError(
    "No subnet is free for the sandbox: Docker's networks and the host's routes cover lea's address pools.",
    'Remove unused networks with lea stop --all and docker network prune, or narrow the routes of your VPN.',
  );
}
