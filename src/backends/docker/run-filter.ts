import { join } from 'node:path';
import { INSIDE } from '../../policy/inside.ts';
import { writeAtomic } from '../../system/files.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SandboxPlan } from '../backend.ts';
import { ARCHITECTURES, sandboxFilter } from '../native/filter.ts';
import type { Runtime } from './runtime.ts';

/**
 * gVisor can leave the container's seccomp profile off a process that is started later, as every run is. So the guest's
 * `enter.sh` loads this file. That takes no-new-privileges, which nested containers cannot have.
 */
export function writeRunFilter(plan: SandboxPlan, runtime: Runtime): Mount[] {
  const architecture = ARCHITECTURES[process.arch];
  if (runtime.family !== 'gvisor' || plan.nested || !architecture) return [];
  const source = join(plan.directory, 'filter.bpf');
  writeAtomic(source, sandboxFilter(architecture), { mode: 0o644 });
  return [{ source, target: `${INSIDE.root}/filter.bpf`, writable: false }];
}
