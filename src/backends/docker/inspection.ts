import { networkInterfaces } from 'node:os';
import type { ContainerInspectInfo } from 'dockerode';
import { messageOf } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { type Finding, fail, ok, warn } from '../diagnosis.ts';
import { hasSecurityOption, NO_RESOLVER } from './containers.ts';
import type { Engine, EngineFacts, EngineVersion } from './engine.ts';
import { bridgeOf, checkNetwork } from './isolation.ts';
import type { Names } from './names.ts';
import { askContainer } from './streams.ts';

export interface EngineView {
  api: Engine;
  version: EngineVersion;
  facts: EngineFacts;
}

/** Looks at the containers and the network of a running sandbox. */
export async function inspectSandbox(
  engine: EngineView,
  names: Names,
  id: string,
  acceptsGateway: () => boolean,
): Promise<Finding[]> {
  const [agent, proxy] = await Promise.all([names.agent, names.proxy].map((name) => engine.api.inspectContainer(name)));
  const restart = `Run: lea stop ${id}`;
  if (!agent?.State.Running || !proxy) return [warn('sandbox.state', `${id} is not whole on this engine.`, restart)];

  const gateway = await checkGateway(engine, names, id, acceptsGateway);
  const others = Object.keys(agent.NetworkSettings.Networks).filter((network) => network !== names.internal);
  const limits = { memory: engine.facts.MemoryLimit, pids: engine.facts.PidsLimit };
  const shortfalls = proxyShortfalls(proxy, limits, hasSecurityOption(engine.facts, 'rootless'));
  return [
    ok('sandbox.runtime', `${id} runs on ${agent.HostConfig.Runtime}.`),
    others.length > 0
      ? fail('sandbox.gateway', `${id} is also on the network ${others.join(', ')}.`, restart)
      : gateway,
    agent.HostConfig.Dns?.join() === NO_RESOLVER
      ? ok('sandbox.resolver', `${id} has its resolver pinned to ${NO_RESOLVER}.`)
      : fail('sandbox.resolver', `${id} does not have its resolver pinned.`, restart),
    (await askContainer(engine.api, names.agent, [INSIDE.node, `${INSIDE.guest}/guest.cjs`, 'has-dns'])) === 'false'
      ? ok('sandbox.dns', `${id} gets no answer from a resolver outside.`)
      : fail('sandbox.dns', `${id} gets answers from a resolver outside, or would not say.`, restart),
    shortfalls.length === 0
      ? ok('sandbox.proxy', `${id} has a confined proxy.`)
      : fail('sandbox.proxy', `The proxy of ${id} ${shortfalls.join(', and ')}.`, restart),
  ];
}

async function checkGateway(
  { api }: EngineView,
  names: Names,
  id: string,
  isAccepted: () => boolean,
): Promise<Finding> {
  const network = await api.inspectNetwork(names.internal);
  const bridge = networkInterfaces()[bridgeOf(network)];
  const objection = (allowGateway: boolean) => {
    try {
      return checkNetwork(network, bridge?.map(({ address }) => address) ?? [], allowGateway);
    } catch (error) {
      return messageOf(error);
    }
  };
  const problem = objection(false);
  if (!problem) {
    const unseen = bridge ? '' : " Its bridge's addresses cannot be checked from here.";
    return ok('sandbox.gateway', `${id} is on an isolated network.${unseen}`);
  }
  if (objection(true) || !isAccepted()) return fail('sandbox.gateway', problem, `Run: lea stop ${id}`);
  return warn(
    'sandbox.gateway',
    `${id} can reach services on this host, as LEA_ALLOW_GATEWAY accepts.`,
    'Unset it, on Docker Engine 28 or later.',
  );
}

/** What a proxy's container lacks of the confinement that lea gave it. */
function proxyShortfalls(
  { Config, HostConfig }: ContainerInspectInfo,
  limits: { memory: boolean; pids: boolean },
  rootless: boolean,
): string[] {
  const options = HostConfig.SecurityOpt?.map(String) ?? [];
  const holds = {
    'runs as root': rootless || !/^(0|root)?(:|$)/.test(Config.User),
    'has capabilities': !HostConfig.Privileged && HostConfig.CapDrop?.includes('ALL') && !HostConfig.CapAdd?.length,
    'can gain privileges': options.includes('no-new-privileges'),
    "lacks lea's seccomp profile": options.some((option: string) => option.startsWith('seccomp={')),
    'can write its own files': HostConfig.ReadonlyRootfs,
    'has no memory limit': !limits.memory || Number(HostConfig.Memory) > 0,
    'has no limit on processes': !limits.pids || Number(HostConfig.PidsLimit) > 0,
  };
  return Object.entries(holds).flatMap(([shortfall, isFine]) => (isFine ? [] : shortfall));
}
