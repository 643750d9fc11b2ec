import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomic } from '../../system/files.ts';
import { writeAccounts, writeHosts } from '../accounts.ts';
import type { Host, RunSpec, RunStreams, SandboxPlan } from '../backend.ts';
import { NativeBackend } from '../native/backend.ts';
import { entryVariables, type NativeRun } from '../native/connection.ts';
import { hostArchitecture, sandboxFilter } from '../native/filter.ts';
import { sceneFor } from '../native/scene.ts';
import { writeSystemFiles } from '../system-files.ts';
import { bubblewrapArguments } from './arguments.ts';
import { diagnose, readSysctl, trySandbox } from './probe.ts';
import { startBubblewrap } from './process.ts';

// Newer than some distributions' bubblewrap. The seccomp profile refuses user namespaces with or without it.
const SECOND_LOCK = '--disable-userns';

/** Builds each run's file system up from nothing, in a user namespace. */
export class BubblewrapBackend extends NativeBackend {
  constructor(program: string, host: Host) {
    super('bubblewrap', program, host);
  }

  override async start(plan: SandboxPlan): Promise<void> {
    if ((await trySandbox(this.endpoint, [SECOND_LOCK])) === undefined) {
      writeAtomic(join(this.registry.directoryOf(plan.id), SECOND_LOCK), '');
    } else {
      const said = await trySandbox(this.endpoint);
      if (said !== undefined) throw diagnose(said, this.endpoint, readSysctl);
    }
    // Last, since a sandbox with a proxy is one that the next launch joins as it is.
    await super.start(plan);
  }

  protected confine(plan: SandboxPlan, spec: RunSpec, streams: RunStreams): Promise<NativeRun> {
    const directory = this.registry.directoryOf(plan.id);
    const scene = sceneFor(this.host, plan, spec);
    const options = [
      ...bubblewrapArguments({
        ...scene,
        hostname: plan.id,
        mounts: [
          ...scene.mounts,
          ...writeAccounts(directory, plan.user),
          writeHosts(directory, plan.id),
          ...writeSystemFiles(directory, plan, { system: 'host' }),
          ...plan.mounts,
        ],
        env: { ...scene.env, ...entryVariables(spec.command, streams) },
      }),
      ...(existsSync(join(directory, SECOND_LOCK)) ? [SECOND_LOCK] : []),
    ];
    const filter = sandboxFilter(hostArchitecture());
    const invocation = { program: this.endpoint, run: spec.id, options, filter, command: spec.command };
    return startBubblewrap(invocation, streams, (leader) => this.registry.add(plan.id, spec.id, leader));
  }
}
