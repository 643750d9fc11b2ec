import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { BackendName } from '../../config/names.ts';
import { digest } from '../../system/digest.ts';
import { installed } from '../../system/installation.ts';
import { identify } from '../../system/processes.ts';
import { findProgram, SYSTEM_PATH } from '../../system/programs.ts';
import type { Backend, Host, Presence, RunningCommand, RunSpec, RunStreams, SandboxPlan } from '../backend.ts';
import type { NativeRun } from './connection.ts';
import { hostArchitecture } from './filter.ts';
import { dialHostProxy, startHostProxy } from './host-proxy.ts';
import { refuseEngineFeatures } from './refusals.ts';
import { PROXY, Registry } from './registry.ts';

/** The proxy is a warm host process, and each run is a fresh sandbox that reaches it through a socket. */
export abstract class NativeBackend implements Backend {
  readonly name: BackendName;
  readonly endpoint: string;
  protected readonly host: Host;
  protected readonly registry: Registry;

  constructor(name: BackendName, program: string, host: Host) {
    this.name = name;
    this.endpoint = program;
    this.host = host;
    this.registry = new Registry(join(host.paths.state, name));
  }

  /** Builds the walls of one run, and starts the guest's `confine.sh` in them. */
  protected abstract confine(plan: SandboxPlan, spec: RunSpec, streams: RunStreams): Promise<NativeRun>;

  check(plan: SandboxPlan): void {
    refuseEngineFeatures(plan, this.name);
    hostArchitecture();
  }

  async prepare(): Promise<string> {
    return digest(readFileSync(installed('dist/proxy.cjs')));
  }

  async list(): Promise<Presence[]> {
    return this.registry.list();
  }

  async start(plan: SandboxPlan): Promise<void> {
    startHostProxy(plan, this.registry.directoryOf(plan.id), (leader) => this.registry.add(plan.id, PROXY, leader));
  }

  /** Each run builds its walls afresh, or does not start. */
  async verify(): Promise<void> {}

  dialProxy(plan: SandboxPlan): Promise<Duplex> {
    return dialHostProxy(plan);
  }

  async proxyOutput(id: string): Promise<string> {
    return this.registry.proxyOutput(id);
  }

  async run(plan: SandboxPlan, spec: RunSpec, streams: RunStreams): Promise<RunningCommand> {
    const terminal = streams.terminal && findProgram('script', SYSTEM_PATH) ? streams.terminal : undefined;
    if (streams.terminal && !terminal) this.host.report.warn("the run has no terminal: install util-linux's script");
    const { init, ...command } = await this.confine(plan, spec, { ...streams, terminal });
    this.registry.add(plan.id, spec.id, identify(init));
    return { ...command, exit: command.exit.finally(() => this.killRun(plan.id, spec.id)) };
  }

  killRun(id: string, run: string): Promise<void> {
    return this.registry.kill(id, run);
  }

  async endLeftovers(id: string): Promise<void> {
    await Promise.all(this.registry.runsOf(id).map((run) => this.killRun(id, run)));
  }

  remove(id: string): Promise<void> {
    return this.registry.remove(id);
  }
}
