import type { Caller, SandboxOptions } from '../sandbox/target.ts';
import { checkAllowlist, checkReadable, checkUsable } from './exposure.ts';
import { type Check, type Examination, type Finding, failure } from './finding.ts';
import { examine } from './groundwork.ts';
import { checkFileModes, checkPools, checkSelinux } from './host.ts';
import { checkLandlock } from './landlock.ts';
import { checkRuntimes } from './runtimes.ts';
import { checkSandboxes } from './sandboxes.ts';
import { checkStops } from './stops.ts';
import { checkVersions } from './versions.ts';

/** Each under the code that reports it if the check itself fails. */
const CHECKS: Record<string, Check> = {
  'host.kernel': checkVersions,
  'runtime.known': checkRuntimes,
  'host.landlock': checkLandlock,
  'host.pools': checkPools,
  'host.selinux': checkSelinux,
  'files.modes': checkFileModes,
  'sandbox.state': checkSandboxes,
  'estop.held': checkStops,
  'egress.allowlist': checkAllowlist,
  'credentials.readable': checkReadable,
  'credentials.usable': checkUsable,
};

export async function diagnose(caller: Caller, options: SandboxOptions): Promise<Finding[]> {
  const { examination, findings } = await examine(caller, options);
  const others = await Promise.all(Object.entries(CHECKS).map(([code, check]) => perform(code, check, examination)));
  return onePerCause([...findings, ...others.flat()]);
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
