import { readFileSync, statSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { BackendName } from '../../config/names.ts';
import { REDIRECTED_ADDRESS } from '../../protocol/redirection.ts';
import { digest } from '../../system/digest.ts';
import { identify, isAlive } from '../../system/processes.ts';
import { waitUntil } from '../../system/waiting.ts';
import { writeAccounts, writeHostname, writeHosts } from '../accounts.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import type { Diagnosis } from '../diagnosis.ts';
import { NO_LOOKUPS, writeLookupOrder, writeResolver } from '../lookups.ts';
import { type Confinement, NativeBackend } from '../native/backend.ts';
import { hostArchitecture, sandboxFilter } from '../native/filter.ts';
import type { Scene } from '../native/scene.ts';
import { writeSystemFiles } from '../system-files.ts';
import { bubblewrapArguments } from './arguments.ts';
import { Cgroups } from './limits/cgroups.ts';
import { checkLimits, Limiter } from './limits/limiter.ts';
import { findMeans } from './limits/means.ts';
import { mountFromHost } from './mount.ts';
import { checkBubblewrap, trySandbox } from './probe.ts';
import { redirectToGuest } from './redirect.ts';

// Newer than some distributions' bubblewrap. The seccomp profile refuses user namespaces with or without it.
const SECOND_LOCK = '--disable-userns';
const BUILD_MS = 30_000;
const [OPTIONS, FILTER, STATUS, GATE] = ['3', '4', '5', '6'];

/** Builds a guest's file system up from nothing, in a user namespace. */
export class BubblewrapBackend extends NativeBackend {
  readonly resolvesNames = true;
  protected readonly hasLimits = true;

  constructor(program: string, host: Host, name: BackendName = 'bubblewrap') {
    super(name, program, host);
  }

  override check(plan: SandboxPlan): void {
    super.check(plan);
    checkLimits(plan.limits);
  }

  async diagnose(): Promise<Diagnosis> {
    const { judgeLimits } = await import('./limits/diagnosis.ts');
    return { checkUsable: () => checkBubblewrap(this.endpoint), limits: () => [judgeLimits()] };
  }

  override remove(id: string): Promise<void> {
    return this.registry.remove(id, (directory) => new Cgroups(this.#cgroupName(id), directory).remove());
  }

  protected async confine(plan: SandboxPlan, scene: Scene, name: string, command: string[]): Promise<Confinement> {
    const directory = this.registry.directoryOf(plan.id);
    const mounts = [
      ...scene.mounts,
      ...writeAccounts(directory, plan.user),
      writeHosts(directory, plan.id),
      writeHostname(directory, plan.id),
      writeResolver(directory, REDIRECTED_ADDRESS),
      writeLookupOrder(directory),
      ...writeSystemFiles(directory, plan, { system: 'host' }),
      ...plan.mounts,
    ];
    const options = [
      ...['--json-status-fd', STATUS, '--block-fd', GATE],
      ...bubblewrapArguments({ ...scene, hostname: plan.id, mounts }),
      ...(await this.#secondLock()),
    ];
    const cgroup = this.#cgroupName(plan.id);
    const limiter = new Limiter(plan.limits, cgroup, new Cgroups(cgroup, directory), findMeans());
    const mark = `bwrap:${name}`;
    return {
      program: this.endpoint,
      args: ['--args', OPTIONS, '--seccomp', FILTER, ...command],
      argv0: mark,
      mark,
      pipes: 4,
      givesInit: true,
      mount: mountFromHost,
      // Until the walls stand, bubblewrap's child does not die with its parent. So it gets no options until it can be found.
      release: async ({ pid }, [toOptions, toFilter, status, gate], confirm) => {
        if (pid !== undefined) await limiter.enclose(pid);
        toOptions?.end(`${options.join('\0')}\0`);
        toFilter?.end(sandboxFilter(hostArchitecture()));
        const init = status && (await initOf(status));
        if (init === undefined || !(await wallsStand(init))) return undefined;
        await limiter.finish(init);
        await confirm();
        gate?.end('go');
        // While the guest starts. No wall rests on it.
        const obstacle = await redirectToGuest(identify(init));
        if (obstacle) this.host.report.warn(`${NO_LOOKUPS}: ${obstacle}`);
        return init;
      },
    };
  }

  /** Two state directories can each have a sandbox for one workspace. */
  #cgroupName(id: string): string {
    return `lea-${id}-${digest(this.host.paths.state).slice(0, 8)}`;
  }

  async #secondLock(): Promise<string[]> {
    if ((await trySandbox(this.endpoint, [SECOND_LOCK])) === undefined) return [SECOND_LOCK];
    await checkBubblewrap(this.endpoint);
    return [];
  }
}

/** bubblewrap does not say when it has made its last mount. It then moves into its own root, which is read-only. */
async function wallsStand(pid: number): Promise<boolean> {
  const init = identify(pid);
  const hasMoved = () => {
    try {
      const isOwn = statSync(`/proc/${pid}/root`).dev !== statSync('/').dev;
      return isOwn && /^\S+ \S+ \S+ \S+ \/ ro\b/m.test(readFileSync(`/proc/${pid}/mountinfo`, 'latin1'));
    } catch {
      return false;
    }
  };
  return (await waitUntil(() => hasMoved() || !isAlive(init), BUILD_MS)) && isAlive(init);
}

/** bubblewrap's first report names the sandbox's init. */
function initOf(status: Readable): Promise<number | undefined> {
  return new Promise((resolve) => {
    status.once('close', () => resolve(undefined));
    createInterface({ input: status })
      .on('error', () => {})
      .once('line', (line) => resolve(Number(/"child-pid": *(\d+)/.exec(line)?.[1]) || undefined));
  });
}
