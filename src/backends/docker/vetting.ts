import { LeaError } from '../../errors.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { Runtime } from './runtime.ts';
import { inspectRuntime, type Surroundings } from './runtime-facts.ts';
import { vetRuntimeForLocks } from './runtime-locks.ts';
import { judgeRuntime, oldPodman } from './runtime-verdicts.ts';

export interface Launch extends Surroundings {
  runtime: Runtime;
  podman: string | undefined;
  nested: boolean;
}

/** Refuses a runtime that is known to drop the seccomp profile, and warns of every other shortfall. */
export async function vetLaunch(launch: Launch, report: Reporter): Promise<void> {
  const { runtime, podman, nested } = launch;
  const podmanProblem = podman && oldPodman(podman);
  if (podmanProblem) report.warn(`${podmanProblem} Update it.`);
  if (runtime.family === 'host-kernel') return;
  for (const verdict of judgeRuntime(runtime, await inspectRuntime(runtime, launch), nested)) {
    if (verdict.state === 'met') continue;
    if (verdict.state === 'unmet' && verdict.topic === 'seccomp') throw new LeaError(verdict.cause, verdict.fix);
    report.warn(`${verdict.cause} ${verdict.fix}`);
  }
}

/** Only a gVisor shim has its flags in a file. */
export async function vetLocks(runtime: Runtime, surroundings: Surroundings, report: Reporter): Promise<void> {
  const isShim = runtime.family === 'gvisor' && !runtime.path;
  vetRuntimeForLocks(runtime, isShim ? await inspectRuntime(runtime, surroundings) : {}, report);
}
