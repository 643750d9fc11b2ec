import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Finding, failure } from '../backends/diagnosis.ts';
import { checkExposure } from '../sandbox/exposure.ts';
import { findWorkspace } from '../sandbox/identity.ts';
import { knownSandboxes, recordOf } from '../sandbox/record.ts';
import { describeLaunch } from '../sandbox/resolve.ts';
import { type Caller, findTarget, type SandboxOptions, type SandboxTarget } from '../sandbox/target.ts';
import { checkAllowlist, checkReadable, checkUsable } from './exposure.ts';
import type { Check, Examination } from './groundwork.ts';
import { examine } from './groundwork.ts';
import { checkFileModes } from './host.ts';
import { checkVersions } from './kernel.ts';
import { checkLandlock } from './landlock.ts';
import { checkSandboxes } from './sandboxes.ts';
import { checkStops } from './stops.ts';

/** Each under the code that reports it if the check itself fails. */
const CHECKS: Record<string, Check> = {
  'backend.lookups': ({ diagnosis }) => diagnosis?.lookups?.() ?? [],
  'backend.limits': ({ diagnosis }) => diagnosis?.limits?.() ?? [],
  'host.kernel': checkVersions,
  'cluster.usable': checkCluster,
  'runtime.known': checkRuntimes,
  'host.landlock': checkLandlock,
  'host.pools': ({ diagnosis }) => diagnosis?.pools?.() ?? [],
  'host.selinux': ({ diagnosis, resolved }) => (resolved && diagnosis?.selinux?.(resolved.settings)) ?? [],
  'files.modes': checkFileModes,
  'sandbox.state': checkSandboxes,
  'estop.held': checkStops,
  'egress.allowlist': checkAllowlist,
  'credentials.readable': checkReadable,
  'credentials.usable': checkUsable,
};

/** These say the same whichever sandbox is asked about. A cluster's trial starts pods, so it is not made for each. */
const OF_THE_MACHINE = ['cluster.usable', 'host.pools', 'files.modes', 'sandbox.state', 'estop.held'];

export async function diagnose(caller: Caller, options: SandboxOptions): Promise<Finding[]> {
  return runChecks(caller, findTarget(caller, options), Object.entries(CHECKS));
}

/** With an empty workspace, so that the caller's directory has no say. */
export async function diagnoseMachine(caller: Caller): Promise<Finding[]> {
  const workspace = mkdtempSync(join(tmpdir(), 'lea-doctor-'));
  try {
    return await diagnose(caller, { workspace });
  } finally {
    rmSync(workspace, { recursive: true, force: true });
  }
}

/** In its workspace, with the settings and flags of its last launch. */
export async function diagnoseSandbox(caller: Caller, id: string): Promise<Finding[]> {
  const { files, record } = recordOf(caller.paths, id);
  const target = { files, place: record.place, overrides: record.overrides };
  try {
    findWorkspace(caller, record.place.workspace);
    checkExposure(caller, target);
  } catch (error) {
    return [failure('workspace.usable', error)];
  }
  return runChecks(
    caller,
    target,
    Object.entries(CHECKS).filter(([code]) => !OF_THE_MACHINE.includes(code)),
  );
}

async function runChecks(caller: Caller, target: SandboxTarget, checks: [string, Check][]): Promise<Finding[]> {
  const { examination, findings } = await examine(caller, target);
  const others = await Promise.all(checks.map(([code, check]) => perform(code, check, examination)));
  return onePerCause([...findings, ...others.flat()]);
}

async function checkCluster({ caller, target, resolved, diagnosis }: Examination): Promise<Finding[]> {
  return (resolved && diagnosis?.cluster?.(describeLaunch(caller, target, resolved).plan)) ?? [];
}

async function checkRuntimes({ caller, target, resolved, diagnosis }: Examination): Promise<Finding[]> {
  if (!diagnosis?.runtimes) return [];
  const workspaces = [target, ...knownSandboxes(caller.paths).map(({ record }) => record)];
  return diagnosis.runtimes(resolved?.settings, [
    caller.paths.state,
    ...workspaces.map(({ place }) => place.workspace),
  ]);
}

async function perform(code: string, check: Check, examination: Examination): Promise<Finding[]> {
  try {
    return await check(examination);
  } catch (error) {
    return [failure(code, error)];
  }
}

/** A damaged file fails every check that reads it, in the same words. */
function onePerCause(findings: Finding[]): Finding[] {
  return findings.filter(({ cause }, index) => findings.findIndex((other) => other.cause === cause) === index);
}
