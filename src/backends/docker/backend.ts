import { networkInterfaces } from 'node:os';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DownloadProxy } from '../../config/downloads.ts';
import { lockPath, type Paths } from '../../config/paths.ts';
import { LeaError } from '../../errors.ts';
import { telling, withLock } from '../../system/lock.ts';
import type { Reporter } from '../../system/reporter.ts';
import { allDone, waitUntil } from '../../system/waiting.ts';
import { writeAccounts } from '../accounts.ts';
import type {
  Backend,
  Host,
  InspectVolume,
  Presence,
  RunningCommand,
  RunSpec,
  RunStreams,
  SandboxPlan,
} from '../backend.ts';
import { writeSystemFiles } from '../system-files.ts';
import { agentSpec, containerUser, hasSecurityOption, proxySpec, type Site } from './containers.ts';
import { type ContainerSpec, Engine, EngineError, type EngineFacts, type Labels } from './engine.ts';
import { askGuest, hasOpenRun, runCommand } from './exec.ts';
import { FrameReader } from './frames.ts';
import { bridgeOf, checkEngine, checkNetwork } from './isolation.ts';
import { unenforcedLimits } from './limits.ts';
import { addLockAccounts, writeLocksFile } from './locks.ts';
import { LABEL, type Names, namesOf, ownerLabels } from './names.ts';
import { checkNestedEngine, checkNestedUser } from './nested.ts';
import { launchNested } from './nested-launch.ts';
import { createNetworks } from './networks.ts';
import { isOnThisHost, podmanOf } from './provenance.ts';
import { dialProxy } from './proxy-stream.ts';
import { type Recipe, recipesFor } from './recipes.ts';
import { writeRunFilter } from './run-filter.ts';
import { chooseRuntime, type Runtime } from './runtime.ts';
import { withSelinux } from './selinux.ts';

/** The init and the guest. */
const RESIDENT_PROCESSES = 2;
const CONFLICT = 409;
const CONFLICT_RETRIES = 3;
const EXIT_NOTICE_MS = 2_000;

export class DockerBackend implements Backend {
  readonly name = 'docker';
  readonly endpoint: string;
  readonly #engine: Engine;
  readonly #paths: Paths;
  readonly #report: Reporter;

  constructor(socket: string, { paths, report }: Host) {
    this.endpoint = socket;
    this.#engine = new Engine(socket);
    this.#paths = paths;
    this.#report = report;
  }

  check(plan: SandboxPlan): void {
    if (plan.nested) checkNestedUser(plan.user);
  }

  async lockVolumes(plan: SandboxPlan): Promise<InspectVolume> {
    const [engine, version] = await Promise.all([this.#engine.facts(), this.#engine.version()]);
    const { vetLocks } = await import('./vetting.ts');
    const surroundings = { isLocal: isOnThisHost(version, engine), hostile: this.#hostile(plan) };
    await vetLocks(chooseRuntime(plan.runtime, engine), surroundings, this.#report);
    return (name) => this.#engine.inspectVolume(name);
  }

  async prepare(plan: SandboxPlan, proxy: DownloadProxy | undefined): Promise<string> {
    const recipes = Object.values(recipesFor(plan));
    const missing = await this.#missing(recipes);
    if (missing.length > 0) {
      // `start` would refuse such an engine too, but only after minutes of building.
      checkEngine(await this.#engine.version(), plan.allowGateway);
      const { buildImages } = await import('./builds.ts');
      const build = async () => buildImages(this.#engine, await this.#missing(missing), plan, proxy, this.#report);
      await withLock(lockPath(this.#paths, 'images'), build, telling(this.#report, 'build'));
    }
    return recipes.map(({ tag }) => tag).join(' ');
  }

  async list(): Promise<Presence[]> {
    const labels = ownerLabels(this.#paths.state);
    const [containers, networks] = await Promise.all([
      this.#engine.listContainers(labels),
      this.#engine.listNetworks(labels),
    ]);
    const ids = new Set([...containers, ...networks].flatMap(({ Labels }) => Labels?.[LABEL.sandbox] ?? []));
    const live = containers.filter(({ State }) => State === 'running' || State === 'restarting');
    return [...ids].map((id) => ({ id, up: live.filter(({ Labels }) => Labels[LABEL.sandbox] === id).length === 2 }));
  }

  async start(plan: SandboxPlan): Promise<void> {
    const [engine, version] = await Promise.all([this.#engine.facts(), this.#engine.version()]);
    checkEngine(version, plan.allowGateway);
    if (!hasSecurityOption(engine, 'seccomp')) {
      throw new LeaError(
        'The engine cannot apply a seccomp profile.',
        'Use an engine and a kernel built with seccomp.',
      );
    }
    const runtime = chooseRuntime(plan.runtime, engine);
    if (plan.nested) checkNestedEngine(hasSecurityOption(engine, 'rootless'));
    const podman = podmanOf(version);
    if (podman !== undefined || runtime.family !== 'host-kernel') {
      const { vetLaunch } = await import('./vetting.ts');
      const isLocal = isOnThisHost(version, engine);
      await vetLaunch({ runtime, podman, nested: plan.nested, isLocal, hostile: this.#hostile(plan) }, this.#report);
    }
    const unenforced = unenforcedLimits(plan.limits, engine);
    if (unenforced.length > 0) this.#report.warn(`the engine cannot limit the sandbox's ${unenforced.join(', ')}`);

    for (let retries = 0; ; retries++) {
      try {
        return await this.#create(plan, engine, runtime);
      } catch (error) {
        // What a killed launcher had asked for can appear after the sandbox's remains were cleared away.
        if (!(error instanceof EngineError && error.status === CONFLICT) || retries === CONFLICT_RETRIES) throw error;
        await sleep(retries * 500);
        await this.remove(plan.id);
      }
    }
  }

  async #create(plan: SandboxPlan, engine: EngineFacts, runtime: Runtime): Promise<void> {
    const labels = { ...this.#labelsOf(plan.id), [LABEL.workspace]: plan.workspace };
    const names = this.#namesOf(plan.id);
    const subnet = await createNetworks(this.#engine, names, labels, !plan.allowGateway);
    const { agent, proxy } = recipesFor(plan);
    const site: Site = { engine, images: { agent: agent.tag, proxy: proxy.tag }, runtime, subnet, names, labels };
    const accounts = writeAccounts(plan.directory, containerUser(plan.user, engine), plan.nested);
    addLockAccounts(accounts, plan);
    const systemFiles = writeSystemFiles(plan.directory, plan, { system: 'image', nested: plan.nested });
    const specs = [
      proxySpec(plan, site),
      agentSpec(plan, site, [...accounts, ...systemFiles, ...writeRunFilter(plan, runtime), ...writeLocksFile(plan)]),
    ];
    const labelled = hasSecurityOption(engine, 'selinux') ? specs.map((spec) => withSelinux(spec, plan)) : specs;
    const launch = (spec: ContainerSpec) =>
      plan.nested && spec.name === names.agent ? launchNested(this.#engine, spec) : this.#engine.launchContainer(spec);
    await allDone(labelled.map(launch)).catch(explainUnsharedPath);
  }

  async verify(plan: SandboxPlan): Promise<void> {
    const network = await this.#engine.inspectNetwork(this.#namesOf(plan.id).internal);
    const addresses = networkInterfaces()[bridgeOf(network)] ?? [];
    checkNetwork(
      network,
      addresses.map(({ address }) => address),
      plan.allowGateway,
    );
    if (plan.allowGateway) this.#report.warn('LEA_ALLOW_GATEWAY is on: the sandbox can reach services on this host');
  }

  dialProxy(plan: SandboxPlan): Promise<Duplex> {
    return dialProxy(this.#engine, this.#namesOf(plan.id).proxy);
  }

  async proxyOutput(id: string): Promise<string> {
    const frames = new FrameReader().read(await this.#engine.logs(this.#namesOf(id).proxy));
    return Buffer.concat(frames.map(({ data }) => data)).toString();
  }

  run(plan: SandboxPlan, spec: RunSpec, streams: RunStreams): Promise<RunningCommand> {
    return runCommand(this.#engine, this.#namesOf(plan.id).agent, spec, streams);
  }

  async killRun(id: string, run: string): Promise<void> {
    await askGuest(this.#engine, this.#namesOf(id).agent, ['kill', run]);
  }

  /** The guest is asked first, which keeps the sandbox warm. The engine has the last word. */
  async endLeftovers(id: string): Promise<void> {
    const { agent } = this.#namesOf(id);
    const isClean = async () => ((await this.#engine.countProcesses(agent)) ?? 0) <= RESIDENT_PROCESSES;
    const sweep = () => askGuest(this.#engine, agent, ['sweep']);
    try {
      const [container, looksClean] = await Promise.all([
        this.#engine.inspectContainer(agent),
        isClean().catch(() => false),
      ]);
      const runsHaveEnded = async () => !(await hasOpenRun(this.#engine, container?.ExecIDs ?? []));
      // The engine cannot see the processes of a second kernel, so there the guest's word is all there is.
      const isOpaque = (container?.Config.Labels[LABEL.kernel] ?? 'host-kernel') !== 'host-kernel';
      if (!isOpaque && looksClean && !container?.ExecIDs?.length) return;
      const isSwept = (await sweep()) && (await waitUntil(runsHaveEnded, EXIT_NOTICE_MS));
      if (isSwept && (isOpaque || (await isClean()))) return;
    } catch (error) {
      if (!(error instanceof EngineError)) throw error;
    }
    await this.#engine.removeContainer(agent);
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

  async #missing(recipes: Recipe[]): Promise<Recipe[]> {
    const present = await Promise.all(recipes.map(({ tag }) => this.#engine.hasImage(tag)));
    return recipes.filter((_, index) => !present[index]);
  }
}

function explainUnsharedPath(error: unknown): never {
  const pattern = /bind source path does not exist: (.+)|The path (.+) is not shared/;
  const [, missing, denied] = (error instanceof EngineError && pattern.exec(error.message)) || [];
  if (!missing && !denied) throw error;
  const fix = "Add the folder to the file sharing of the engine's virtual machine.";
  throw new LeaError(`The engine cannot see ${missing ?? denied}.`, fix);
}
