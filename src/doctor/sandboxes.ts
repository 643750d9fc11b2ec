import { networkInterfaces } from 'node:os';
import { hasSecurityOption, NO_RESOLVER } from '../backends/docker/containers.ts';
import { bridgeOf, checkNetwork } from '../backends/docker/isolation.ts';
import { type Names, namesOf } from '../backends/docker/names.ts';
import { askContainer } from '../backends/docker/streams.ts';
import { loadSettings } from '../config/load.ts';
import { messageOf } from '../errors.ts';
import { INSIDE } from '../policy/inside.ts';
import { knownSandboxes, type SandboxRecord } from '../sandbox/record.ts';
import { isStarted } from '../sandbox/state.ts';
import { proxyShortfalls } from './confinement.ts';
import { type Check, type Examination, type Finding, fail, ok, warn } from './finding.ts';

type EngineView = NonNullable<Examination['engine']>;

/** Looks at the walls of every running sandbox as they are, not as they were planned. */
export const checkSandboxes: Check = async (examination) => {
  const running = knownSandboxes(examination.caller.paths).filter(({ files }) => isStarted(files));
  if (running.length === 0) return [ok('sandbox.state', 'No sandbox is running.')];
  return (await Promise.all(running.map(({ files, record }) => checkSandbox(examination, files.id, record)))).flat();
};

async function checkSandbox({ caller, engine }: Examination, id: string, record: SandboxRecord): Promise<Finding[]> {
  if (record.backend.name !== 'docker') {
    return [ok('sandbox.state', `${id} is on ${record.backend.name}, whose walls lea doctor --prove tries.`)];
  }
  if (!engine)
    return [warn('sandbox.state', `${id} cannot be checked without its engine.`, 'Run: lea --backend docker doctor')];
  const names = namesOf(caller.paths.state, id);
  const [agent, proxy] = await Promise.all([names.agent, names.proxy].map((name) => engine.api.inspectContainer(name)));
  const restart = `Run: lea stop ${id}`;
  if (!agent?.State.Running || !proxy) return [warn('sandbox.state', `${id} is not whole on this engine.`, restart)];

  const gateway = await checkGateway(
    engine,
    names,
    id,
    () => loadSettings(caller.paths, record.overrides, record.place).settings.allowGateway,
  );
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
    (await askContainer(engine.api, names.agent, ['node', `${INSIDE.guest}/guest.cjs`, 'has-dns'])) === 'false'
      ? ok('sandbox.dns', `${id} cannot resolve an outside name.`)
      : fail('sandbox.dns', `${id} resolves outside names, or would not say.`, restart),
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
