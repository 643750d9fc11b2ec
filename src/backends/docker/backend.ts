import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { lockPath, type Paths } from '../../config/paths.ts';
import type { DownloadProxy } from '../../config/upstream.ts';
import { LeaError } from '../../errors.ts';
import { telling, withLock } from '../../system/lock.ts';
import type { Reporter } from '../../system/reporter.ts';
import { allDone } from '../../system/waiting.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import { writeAccounts } from '../accounts.ts';
import type { Backend, Fit, Host, InspectVolume, Presence, SandboxPlan, StartedSandbox } from '../backend.ts';
import type { Diagnosis } from '../diagnosis.ts';
import { imageFit } from '../image.ts';
import { writeResolver } from '../lookups.ts';
import { type AddMounts, mountWith } from '../mounter.ts';
import { withSteadyPaths } from '../steady-paths.ts';
import { swappablePaths } from '../swappable.ts';
import { writeSystemFiles } from '../system-files.ts';
import {
  agentSpec,
  containerUser,
  hasSecurityOption,
  proxyAddress,
  proxySpec,
  type Site,
  writeRunFilter,
} from './containers.ts';
import {
  type ContainerSpec,
  Engine,
  EngineError,
  type EngineFacts,
  isOnThisHost,
  type Labels,
  type NetworkFacts,
  podmanOf,
} from './engine.ts';
import { FrameReader } from './frames.ts';
import { launchGuest, launchNested, type Visibility } from './guest.ts';
import { bridgeOf, checkEngine, checkNetwork } from './isolation.ts';
import { unenforcedLimits } from './limits.ts';
import { addLockAccounts, writeLocksFile } from './locks.ts';
import { mountByContainer } from './mount.ts';
import { LABEL, type Names, namesOf, ownerLabels } from './names.ts';
import { checkNestedEngine, checkNestedUser, writeNestedTrust } from './nested.ts';
import { createNetworks, type NetworkSurvey, surveyNetworks } from './networks.ts';
import { type Recipe, recipesFor, recipesRevision } from './recipes.ts';
import { chooseRuntime, type Runtime } from './runtime.ts';
import { withSelinux } from './selinux.ts';
import { DockerShelf } from './shelf.ts';
import { dialProxy } from './streams.ts';

const LIVE = ['running', 'restarting', 'paused'];
const CONFLICT = 409;
const CONFLICT_RETRIES = 3;

/** What has been found out about the engine before a sandbox is made. */
interface Ground {
  engine: EngineFacts;
  runtime: Runtime;
  visibility: Visibility;
  networks: NetworkSurvey;
}

export class DockerBackend implements Backend {
  readonly name = 'docker';
  readonly endpoint: string;
  readonly resolvesNames = true;
  readonly images: DockerShelf;
  readonly #engine: Engine;
  readonly #paths: Paths;
  readonly #report: Reporter;

  constructor(socket: string, { paths, report }: Host) {
    this.endpoint = socket;
    this.#engine = new Engine(socket);
    this.images = new DockerShelf(this.#engine, socket, paths);
    this.#paths = paths;
    this.#report = report;
  }

  check(plan: SandboxPlan): void {
    if (plan.nested) checkNestedUser(plan.user);
  }

  async diagnose(): Promise<Diagnosis> {
    return (await import('./diagnosis.ts')).diagnoseDocker(this.endpoint, this.#paths.state);
  }

  async lockVolumes(plan: SandboxPlan): Promise<InspectVolume> {
    const [engine, version] = await Promise.all([this.#engine.facts(), this.#engine.version()]);
    const { vetLocks } = await import('./vetting.ts');
    const surroundings = { isLocal: isOnThisHost(version, engine), hostile: this.#hostile(plan) };
    await vetLocks(chooseRuntime(plan.runtime, engine), surroundings, this.#report);
    return (name) => this.#engine.inspectVolume(name);
  }

  revision(plan: SandboxPlan): string {
    return recipesRevision(plan);
  }

  async prepare(plan: SandboxPlan, proxy: DownloadProxy | undefined): Promise<void> {
    const recipes = recipesFor(plan);
    if ((await this.#missing([recipes.agent, recipes.proxy])).length === 0) return;
    // `start` would refuse such an engine too, but only after minutes of building.
    checkEngine(await this.#engine.version(), plan.allowGateway);
    const { buildImages } = await import('./builds.ts');
    const make = () => buildImages(this.#engine, recipes, plan, proxy, this.#report);
    const build = async () => this.images.noting(await this.#missing(Object.values(recipes)), make);
    await withLock(lockPath(this.#paths, 'images'), build, telling(this.#report, 'build'));
  }

  async #missing(recipes: Recipe[]): Promise<Recipe[]> {
    const present = await Promise.all(recipes.map(({ tag }) => this.#engine.hasImage(tag)));
    return recipes.filter((_, at) => !present[at]);
  }

  async list(): Promise<Presence[]> {
    const labels = ownerLabels(this.#paths.state);
    const [containers, networks] = await Promise.all([
      this.#engine.listContainers(labels),
      this.#engine.listNetworks(labels),
    ]);
    const ids = new Set([...containers, ...networks].flatMap(({ Labels }) => Labels?.[LABEL.sandbox] ?? []));
    const live = containers.filter(({ State, Labels }) => LIVE.includes(State) && Labels[LABEL.role] !== 'mount');
    return [...ids].map((id) => ({ id, up: live.filter(({ Labels }) => Labels[LABEL.sandbox] === id).length === 2 }));
  }

  fit(): Fit {
    return imageFit(this.name);
  }

  async start(plan: SandboxPlan): Promise<StartedSandbox> {
    const [engine, version, surveyed] = await Promise.all([
      this.#engine.facts(),
      this.#engine.version(),
      surveyNetworks(this.#engine),
    ]);
    checkEngine(version, plan.allowGateway);
    if (!hasSecurityOption(engine, 'seccomp')) {
      throw new LeaError(
        'The engine cannot apply a seccomp profile.',
        'Use an engine and a kernel built with seccomp.',
      );
    }
    const runtime = chooseRuntime(plan.runtime, engine);
    if (plan.nested) checkNestedEngine(hasSecurityOption(engine, 'rootless'));
    const isLocal = isOnThisHost(version, engine);
    const podman = podmanOf(version);
    if (podman !== undefined || runtime.family !== 'host-kernel') {
      const { vetLaunch } = await import('./vetting.ts');
      await vetLaunch({ runtime, podman, nested: plan.nested, isLocal, hostile: this.#hostile(plan) }, this.#report);
    }
    const unenforced = unenforcedLimits(plan.limits, engine);
    if (unenforced.length > 0) this.#report.warn(`the engine cannot limit the sandbox's ${unenforced.join(', ')}`);

    // A sandbox that may mount, for nested containers, could put something else at its /proc.
    const visibility = runtime.family !== 'host-kernel' ? 'opaque' : isLocal && !plan.nested ? 'proc' : 'engine';
    for (let retries = 0, networks = surveyed; ; retries++) {
      try {
        return await this.#create(plan, { engine, runtime, visibility, networks });
      } catch (error) {
        // What a killed monitor had asked for can appear after the sandbox's remains were cleared away.
        if (!(error instanceof EngineError && error.status === CONFLICT) || retries === CONFLICT_RETRIES) throw error;
        await sleep(retries * 500);
        await this.remove(plan.id);
        networks = await surveyNetworks(this.#engine);
      }
    }
  }

  /** Each step waits only for what it needs. */
  async #create(plan: SandboxPlan, { engine, runtime, visibility, networks }: Ground): Promise<StartedSandbox> {
    const labels = { ...this.#labelsOf(plan.id), [LABEL.workspace]: plan.workspace };
    const names = this.#namesOf(plan.id);
    const { internal, egress } = createNetworks(this.#engine, networks, names, labels, !plan.allowGateway);
    // After the requests have gone out, so that the engine works meanwhile.
    const specs = nextTurn().then(async () => {
      const { agent, proxy } = recipesFor(plan);
      const files = writeFiles(plan, engine, runtime);
      const images = { agent: agent.tag, proxy: proxy.tag };
      const site: Site = { engine, images, runtime, subnet: await internal, names, labels };
      files.push(writeResolver(plan.directory, proxyAddress(site)));
      const label = (spec: ContainerSpec) => (hasSecurityOption(engine, 'selinux') ? withSelinux(spec, plan) : spec);
      return { site, proxy: label(proxySpec(plan, site)), agent: label(agentSpec(plan, site, files)) };
    });
    const inspected = internal.then(() => this.#engine.inspectNetwork(names.internal));
    // No container joins a network that is not as it was asked for.
    const ready = Promise.all([specs, inspected]).then(([made, network]) => {
      verifyNetwork(network, plan);
      return made;
    });
    const proxy = ready.then(async ({ proxy }) => {
      await egress;
      await this.#engine.startContainer(await this.#engine.createContainer(proxy));
    });
    const { state } = this.#paths;
    const guest = withSteadyPaths(swappablePaths(plan.mounts, state), async (confirm) =>
      (plan.nested ? launchNested : launchGuest)(this.#engine, (await ready).agent, visibility, confirm),
    );
    await allDone([internal, egress, proxy, guest]).catch(async (error) => {
      (await guest.catch(() => undefined))?.stream.destroy();
      explainUnsharedPath(error);
    });
    const network = await inspected;
    const { site } = await specs;
    // A second kernel keeps its mounts to itself, and a nested engine has copies that a new one would not reach.
    const canMount = runtime.family === 'host-kernel' && !plan.nested;
    const add: AddMounts = (mounts, confirm) => mountByContainer(this.#engine, plan, site, mounts, confirm);
    const mount = canMount ? mountWith(add, plan.mounts, state) : undefined;
    return { guest: { ...(await guest), mount }, verify: (report) => verifyNetwork(network, plan, report) };
  }

  dialProxy(plan: SandboxPlan): Promise<Duplex> {
    return dialProxy(this.#engine, this.#namesOf(plan.id).proxy);
  }

  async proxyOutput(id: string): Promise<string> {
    const frames = new FrameReader().read(await this.#engine.logs(this.#namesOf(id).proxy));
    return Buffer.concat(frames.map(({ data }) => data)).toString();
  }

  async remove(id: string): Promise<void> {
    const labels = this.#labelsOf(id);
    await allDone((await this.#engine.listContainers(labels)).map(({ Id }) => this.#engine.removeContainer(Id)));
    await allDone((await this.#engine.listNetworks(labels)).map(({ Id }) => this.#engine.removeNetwork(Id)));
  }

  #hostile({ mounts }: SandboxPlan): string[] {
    return [this.#paths.state, ...mounts.filter(({ writable }) => writable).map(({ source }) => source)];
  }

  #namesOf(id: string): Names {
    return namesOf(this.#paths.state, id);
  }

  #labelsOf(id: string): Labels {
    return { ...ownerLabels(this.#paths.state), [LABEL.sandbox]: id };
  }
}

function writeFiles(plan: SandboxPlan, engine: EngineFacts, runtime: Runtime): Mount[] {
  const accounts = writeAccounts(plan.directory, containerUser(plan.user, engine), plan.nested);
  addLockAccounts(accounts, plan);
  const systemFiles = writeSystemFiles(plan.directory, plan, { system: 'image', nested: plan.nested });
  return [
    ...accounts,
    ...systemFiles,
    ...writeRunFilter(plan, runtime),
    ...writeLocksFile(plan),
    ...writeNestedTrust(plan),
  ];
}

/** A network's options are fixed when it is made. Its bridge can be given an address at any time. */
function verifyNetwork(network: NetworkFacts, { allowGateway }: SandboxPlan, report?: Reporter): void {
  const addresses = networkInterfaces()[bridgeOf(network)]?.map(({ address }) => address) ?? [];
  checkNetwork(network, addresses, allowGateway);
  if (allowGateway) report?.warn('LEA_ALLOW_GATEWAY is on: the sandbox can reach services on this host');
}

function explainUnsharedPath(error: unknown): never {
  const pattern = /bind source path does not exist: (.+)|The path (.+) is not shared/;
  const [, missing, denied] = (error instanceof EngineError && pattern.exec(error.message)) || [];
  if (!missing && !denied) throw error;
  const fix = "Add the folder to the file sharing of the engine's virtual machine.";
  throw new LeaError(`The engine cannot see ${missing ?? denied}.`, fix);
}
