import { existsSync } from 'node:fs';
import type { Settings } from '../../config/schema.ts';
import { INSIDE } from '../../policy/inside.ts';
import { type Diagnosis, type Finding, fail, failure, ok, warn } from '../diagnosis.ts';
import { hasSecurityOption } from './containers.ts';
import { Engine, type EngineFacts, isOnThisHost } from './engine.ts';
import { type EngineView, inspectSandbox } from './inspection.ts';
import { checkEngine } from './isolation.ts';
import { namesOf } from './names.ts';
import { noSubnetError, surveyNetworks } from './networks.ts';
import { chooseRuntime, type Runtime } from './runtime.ts';
import { inspectRuntime } from './runtime-facts.ts';
import { judgeRuntime, type RuntimeVerdict } from './runtime-verdicts.ts';
import { RELABEL_FIX } from './selinux.ts';
import { askContainer } from './streams.ts';
import { INTERNAL_POOLS, pickSubnet } from './subnets.ts';
import { judgeEngine } from './versions.ts';

export async function diagnoseDocker(socket: string, state: string): Promise<Diagnosis> {
  const api = new Engine(socket);
  const [version, facts] = await Promise.all([api.version(), api.facts()]);
  return diagnosisOf({ api, version, facts }, state);
}

export function diagnosisOf(engine: EngineView, state: string): Diagnosis {
  const { version, facts } = engine;
  const kernel = { release: version.KernelVersion ?? 'unknown', distribution: facts.OperatingSystem ?? 'unknown' };
  return {
    checkUsable: async (settings) => checkEngine(version, settings?.allowGateway ?? false),
    remoteKernel: isOnThisHost(version, facts) ? undefined : kernel,
    versions: () => judgeEngine(version),
    runtimes: (settings, hostile) => checkRuntimes(engine, settings, hostile),
    pools: () => checkPools(engine.api),
    selinux: (settings) => (hasSecurityOption(facts, 'selinux') ? [judgeSelinux(settings)] : []),
    landlock: (settings, id) => askLandlock(engine, settings, namesOf(state, id).agent),
    sandbox: (id, acceptsGateway) => inspectSandbox(engine, namesOf(state, id), id, acceptsGateway),
  };
}

async function checkPools(engine: Engine): Promise<Finding[]> {
  const { taken } = await surveyNetworks(engine);
  const first = pickSubnet(taken, 0, INTERNAL_POOLS);
  const hasRoom = first !== undefined && pickSubnet([...taken, first], 0) !== undefined;
  return [hasRoom ? ok('host.pools', 'Subnets are free for another sandbox.') : failure('host.pools', noSubnetError())];
}

function judgeSelinux({ selinuxRelabel }: Settings): Finding {
  if (selinuxRelabel) return ok('host.selinux', 'SELinux is on, and lea relabels the workspace.');
  const cause = 'SELinux is on, and will deny a sandbox a workspace that is not labelled for containers.';
  return warn('host.selinux', cause, RELABEL_FIX);
}

async function askLandlock({ api, version, facts }: EngineView, settings: Settings, agent: string) {
  const { name, family } = chooseRuntime(settings.runtime, facts);
  const runtime = family === 'host-kernel' ? undefined : name;
  if (!runtime && isOnThisHost(version, facts) && existsSync(INSIDE.perl)) return undefined;
  const container = await api.inspectContainer(agent);
  const isRunning = container?.State.Running && container.HostConfig.Runtime === name;
  const said = isRunning ? await askContainer(api, agent, [INSIDE.perl, `${INSIDE.guest}/landlock.pl`]) : '';
  return { support: /^\d+\s*$/.test(said) ? Number(said) : ('not-running' as const), runtime };
}

async function checkRuntimes(
  engine: EngineView,
  settings: Settings | undefined,
  hostile: string[],
): Promise<Finding[]> {
  const { used, findings } = settings ? findRuntime(settings.runtime, engine.facts) : { findings: [] };
  const surroundings = { isLocal: isOnThisHost(engine.version, engine.facts), hostile };
  const judged = Object.keys(engine.facts.Runtimes ?? {})
    .map((name) => chooseRuntime(name, engine.facts))
    .filter(({ family }) => family !== 'host-kernel')
    .map(async (runtime) => {
      const facts = await inspectRuntime(runtime, surroundings);
      const verdicts = judgeRuntime(runtime, facts, settings?.nested ?? false);
      return verdicts.map((verdict) => findingOf(verdict, runtime.name === used?.name));
    });
  return [...findings, ...(await Promise.all(judged)).flat()];
}

function findRuntime(wanted: string, engine: EngineFacts): { used?: Runtime; findings: Finding[] } {
  try {
    const used = chooseRuntime(wanted, engine);
    return { used, findings: [ok('runtime.known', `The engine knows the runtime ${used.name}.`)] };
  } catch (error) {
    return { findings: [failure('runtime.known', error)] };
  }
}

function findingOf(verdict: RuntimeVerdict, isUsed: boolean): Finding {
  const code = `runtime.${verdict.topic}`;
  if (verdict.state === 'met') return ok(code, verdict.cause);
  if (!isUsed) return warn(code, `${verdict.cause} Your settings do not select it.`, verdict.fix);
  return (verdict.state === 'unmet' ? fail : warn)(code, verdict.cause, verdict.fix);
}
