import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex, Readable, Writable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import type { BackendName } from '../../config/names.ts';
import { DEFAULTS } from '../../config/schema.ts';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import type { RunSpec } from '../../protocol/guest.ts';
import { spawnApart } from '../../system/descriptors.ts';
import { GUEST_NODE } from '../../system/installation.ts';
import { identify, type ProcessIdentity } from '../../system/processes.ts';
import { joinStreams } from '../../system/splice.ts';
import type { Backend, Fit, GuestProcess, Host, Presence, SandboxPlan, StartedSandbox } from '../backend.ts';
import type { Diagnosis } from '../diagnosis.ts';
import { countProcesses, GuestOutput, RESIDENT_PROCESSES } from '../guest-process.ts';
import { programsRevision } from '../image.ts';
import { type AddMounts, mountWith } from '../mounter.ts';
import { statOf } from '../process-tree.ts';
import { SignalPause } from '../signal-pause.ts';
import { type Confirm, withSteadyPaths } from '../steady-paths.ts';
import { swappablePaths } from '../swappable.ts';
import { hostArchitecture } from './filter.ts';
import { dialHostProxy, startHostProxy } from './host-proxy.ts';
import { PROXY, Registry } from './registry.ts';
import { keyOf, type Scene, sceneFor, variablesIn, withProgramNeeds } from './scene.ts';
import { linkedAddOns } from './system-view.ts';

const START_MS = 30_000;

/** How to start the program that builds the walls around one guest. */
export interface Confinement {
  program: string;
  args: string[];
  argv0?: string;
  /** An argument that only it and its children have. */
  mark: string;
  /** How many pipes it takes after stderr. */
  pipes: number;
  /**
   * It starts nothing before this, which confirms between the last mount and the guest. Gives the host's id of a
   * process that lasts as long as the sandbox.
   */
  release(child: ChildProcess, pipes: Duplex[], confirm: Confirm): Promise<number | undefined>;
  /** Whether that process is the sandbox's init, or else a child of it. */
  givesInit: boolean;
  mount?(member: ProcessIdentity): AddMounts;
}

/** The proxy is a host process, and each guest lives in a sandbox that reaches it through a socket. */
export abstract class NativeBackend implements Backend {
  readonly name: BackendName;
  readonly endpoint: string;
  abstract readonly resolvesNames: boolean;
  /** Whether it sees to `limits` itself. */
  protected abstract readonly hasLimits: boolean;
  protected readonly host: Host;
  protected readonly registry: Registry;

  constructor(name: BackendName, program: string, host: Host) {
    this.name = name;
    this.endpoint = program;
    this.host = host;
    this.registry = new Registry(join(host.paths.state, name));
  }

  abstract diagnose(): Promise<Diagnosis>;

  /** `command` starts the guest that is called `name`. */
  protected abstract confine(plan: SandboxPlan, scene: Scene, name: string, command: string[]): Promise<Confinement>;

  protected sceneOf(plan: SandboxPlan, linked: string[] = []): Scene {
    return sceneFor(this.host, plan, linked);
  }

  /** What a program needs is left out if this says no, since one odd program must not stop a launch. */
  protected canShow(_path: string): boolean {
    return true;
  }

  protected adapt(_plan: SandboxPlan, scene: Scene, spec: RunSpec): RunSpec {
    return { ...spec, env: variablesIn(scene, spec.env) };
  }

  check(plan: SandboxPlan): void {
    refuseEngineFeatures(plan, this.name, this.hasLimits);
    hostArchitecture();
    if (!existsSync(INSIDE.perl)) {
      const fix = 'Install the perl package, for instance with: sudo apt-get install perl-base';
      throw new LeaError(`The ${this.name} backend needs ${INSIDE.perl}, to start each run.`, fix);
    }
  }

  revision(): string {
    return programsRevision();
  }

  async prepare(): Promise<void> {}

  async list(): Promise<Presence[]> {
    return this.registry.list();
  }

  fit(plan: SandboxPlan): Fit {
    const scene = this.sceneOf(plan);
    const { system, mounts, searchPath } = scene;
    const readOnly = [
      ...system.readOnly,
      ...system.links.map(({ path }) => path),
      ...mounts.map(({ target }) => target),
    ];
    return {
      host: { searchPath, readOnly },
      guestKey: keyOf(scene, plan, this.host),
      adapt: (spec) => this.adapt(plan, scene, withHostNode(spec)),
    };
  }

  async start(plan: SandboxPlan): Promise<StartedSandbox> {
    startHostProxy(plan, this.registry.directoryOf(plan.id), (leader) => this.registry.add(plan.id, PROXY, leader));
    try {
      // Nothing outside can change these walls but by replacing what is mounted, and that changes the guest's key.
      return { guest: await this.addGuest(plan), verify: () => {}, isSupervised: () => this.registry.isUp(plan.id) };
    } catch (error) {
      await this.remove(plan.id);
      throw error;
    }
  }

  async addGuest(plan: SandboxPlan): Promise<GuestProcess> {
    const { home, state } = this.host.paths;
    const scene = withProgramNeeds(this.sceneOf(plan, linkedAddOns()), this.host, plan, this.canShow);
    // A toolchain can lie in another workspace. The home's hidden directories do not, and may well be links.
    const tools = scene.mounts.filter(({ source, target }) => source === target && !source.startsWith(`${home}/.`));
    const paths = [tools, plan.mounts].flatMap((mounts) => swappablePaths(mounts, state));
    return withSteadyPaths(paths, (confirm) => this.#launch(plan, scene, confirm));
  }

  async #launch(plan: SandboxPlan, scene: Scene, confirm: Confirm): Promise<GuestProcess> {
    const name = randomBytes(8).toString('hex');
    const command = [process.execPath, ...GUEST_NODE, `${INSIDE.guest}/guest.cjs`, 'reside', name];
    const confinement = await this.confine(plan, scene, name, command);
    const { program, args, argv0 = program, mark, givesInit, mount } = confinement;
    const count = 3 + confinement.pipes;
    const child = spawnApart(program, args, Array(count).fill('pipe'), { argv0 });
    const closed = new Promise((resolve) => child.on('error', resolve).once('close', resolve));
    if (child.pid === undefined) throw new LeaError(`${program} cannot be started: ${await closed}`, 'Try again.');

    const [stdin, stdout, stderr, ...pipes] = child.stdio
      .slice(0, count)
      .map((pipe) => (pipe as Duplex).on('error', () => {}));
    const stream = joinStreams(stdout as Readable, stdin as Writable);
    const said = new GuestOutput();
    stderr?.on('data', (chunk: Buffer) => said.add(chunk));
    const end = async () => {
      await this.registry.kill(plan.id, name);
      child.kill('SIGKILL');
      stream.destroy();
    };
    child.once('exit', () => void end().catch(() => {}));

    let member: ProcessIdentity;
    try {
      this.registry.add(plan.id, name, { ...identify(child.pid), mark });
      const deadline = setTimeout(() => child.kill('SIGKILL'), START_MS);
      member = identify((await confinement.release(child, pipes, confirm).finally(() => clearTimeout(deadline))) ?? 0);
    } catch (error) {
      await end();
      const output = (await said.read(closed)).trim();
      throw error instanceof LeaError && output ? new LeaError(`${error.message}\n${output}`, error.fix) : error;
    }
    const isAlone = async () => (countProcesses(member) ?? 0) <= RESIDENT_PROCESSES;
    const init = givesInit ? member : identify(statOf(member.pid).parent);
    const signals = new SignalPause(init, { includesInit: givesInit });
    return {
      ...{ stream, name, isAlone, end },
      output: () => said.read(closed),
      pause: async () => signals.pause(),
      resume: async () => signals.resume(),
      mount: mount && mountWith(mount(member), plan.mounts, this.host.paths.state),
    };
  }

  dialProxy(plan: SandboxPlan): Promise<Duplex> {
    return dialHostProxy(plan);
  }

  async proxyOutput(id: string): Promise<string> {
    return this.registry.proxyOutput(id);
  }

  remove(id: string): Promise<void> {
    return this.registry.remove(id);
  }
}

function withHostNode(spec: RunSpec): RunSpec {
  return spec.command[0] === INSIDE.node ? { ...spec, command: spec.command.with(0, process.execPath) } : spec;
}

/** Refuses, by name, the parts of a plan that need a container engine. */
export function refuseEngineFeatures(plan: SandboxPlan, backend: string, hasLimits: boolean): void {
  const images = Object.entries(plan.image).filter(
    ([key, value]) => !isDeepStrictEqual(value, Reflect.get(DEFAULTS.image, key)),
  );
  const wanted = [
    ...(plan.runtime === 'default' ? [] : [`the runtime ${plan.runtime}`]),
    ...(plan.nested ? ['nested containers'] : []),
    ...(hasLimits ? [] : plan.limits.required.map((name) => `limits.${name}`)),
    ...images.map(([key]) => `image.${key}`),
  ];
  if (wanted.length === 0) return;
  throw new LeaError(
    `The ${backend} backend cannot give ${wanted.join(', ')}.`,
    'Use --backend docker, or remove the setting.',
  );
}
