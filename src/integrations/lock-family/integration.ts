import type { Backend, SandboxPlan } from '../../backends/backend.ts';
import { LOCK_TOOLS, type LockTool } from '../../config/names.ts';
import { LeaError } from '../../errors.ts';
import { claimedLocks, type Lock, lockVariables, volumeProblem } from '../../policy/locks.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { Integration } from '../integrations.ts';
import { familyOf, readUpFile } from './up-file.ts';

export const lockFamily: Integration = {
  async prepare({ report }, { plan, resolved: { settings } }, backend) {
    return settings.locks.length > 0 ? { locks: await confirmLocks(backend, plan, settings.locks, report) } : undefined;
  },
  variables: (_caller, { plan }) => lockVariables(plan.locks),
};

/** The locks of the tools that are on, as far as the engine vouches for them. Each of the others gets a warning. */
export async function confirmLocks(
  backend: Backend,
  plan: SandboxPlan,
  on: LockTool[],
  report: Reporter,
): Promise<Lock[]> {
  const tools = LOCK_TOOLS.filter((tool) => on.includes(tool));
  if (!backend.lockVolumes) {
    throw new LeaError(
      `The ${backend.name} backend cannot give ${tools.join(', ')}: a lock's socket is in a volume of a Docker engine.`,
      `Use --backend docker, or set ${tools.map((tool) => `LEA_${tool.toUpperCase()}=0`).join(' ')}.`,
    );
  }
  const inspect = await backend.lockVolumes(plan);
  const family = familyOf(plan.workspace);
  const up = readUpFile(family, plan.user.uid);
  if ('problem' in up) {
    report.warn(up.problem);
    return [];
  }

  const confirmed: Lock[] = [];
  for (const tool of tools) {
    const { locks, problems } = claimedLocks(up.listing, tool, family.project);
    if (locks.length + problems.length === 0) problems.push(`${tool} is on, and up.json lists no lock of it`);
    for (const lock of locks) {
      const problem = volumeProblem(lock, family, await inspect(lock.volume));
      if (problem) problems.push(problem);
      else confirmed.push(lock);
    }
    for (const problem of problems) report.warn(problem);
  }
  return confirmed;
}
