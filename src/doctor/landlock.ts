import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import type { Engine } from '../backends/docker/engine.ts';
import { namesOf } from '../backends/docker/names.ts';
import { isOnThisHost } from '../backends/docker/provenance.ts';
import { chooseRuntime } from '../backends/docker/runtime.ts';
import { askContainer } from '../backends/docker/streams.ts';
import { INSIDE } from '../policy/inside.ts';
import { installed } from '../system/installation.ts';
import { type Check, type Examination, type Finding, ok, warn } from './finding.ts';

/** The ABI of the kernel that runs get, 0 if it has no Landlock, or why it is not known. */
export type Support = number | 'no-perl' | 'not-running';

const CODE = 'host.landlock';
const PERL = '/usr/bin/perl';

export const checkLandlock: Check = async (examination) => {
  const { resolved, backend, engine } = examination;
  if (!resolved || !backend) return [];
  if (resolved.settings.nested) return [ok(CODE, 'Landlock is off: nested containers cannot work under it.')];
  if (!engine) return [judgeLandlock(await askHost())];

  const { name, family } = chooseRuntime(resolved.settings.runtime, engine.facts);
  const hasOwnKernel = family !== 'host-kernel';
  const canAskHost = !hasOwnKernel && isOnThisHost(engine.version, engine.facts) && existsSync(PERL);
  const support = canAskHost ? await askHost() : await askSandbox(examination, engine.api, name);
  return [judgeLandlock(support, hasOwnKernel ? name : undefined)];
};

/** `runtime` is given when it brings a kernel of its own. */
export function judgeLandlock(support: Support, runtime?: string): Finding {
  if (support === 'no-perl') return warn(CODE, `Landlock is off: lea applies it with ${PERL}.`, 'Install perl.');
  if (support === 'not-running') {
    const cause = 'Whether Landlock is on cannot be checked here: only a running sandbox can tell.';
    return warn(CODE, cause, 'Run: lea run true && lea doctor');
  }
  if (support >= 2) {
    const gap = support === 2 ? ' It cannot refuse truncation before Linux 6.2.' : '';
    return ok(CODE, `Landlock is on (ABI ${support}).${gap}`);
  }
  const lack = support === 1 ? 'has only ABI 1, which refuses every move between directories' : 'does not offer it';
  if (runtime) return ok(CODE, `Landlock is off: the kernel of the runtime ${runtime} ${lack}.`);
  const fix = 'For this second wall, use Linux 5.19 or later, with landlock in /sys/kernel/security/lsm.';
  return warn(CODE, `Landlock is off: the kernel ${lack}.`, fix);
}

async function askHost(): Promise<Support> {
  if (!existsSync(PERL)) return 'no-perl';
  const { stdout } = await promisify(execFile)(PERL, [installed('dist/guest/landlock.pl')], { env: {}, cwd: '/' });
  return Number(stdout);
}

async function askSandbox({ caller, target }: Examination, engine: Engine, runtime: string): Promise<Support> {
  const { agent } = namesOf(caller.paths.state, target.files.id);
  const container = await engine.inspectContainer(agent);
  if (!container?.State.Running || container.HostConfig.Runtime !== runtime) return 'not-running';
  const said = await askContainer(engine, agent, [PERL, `${INSIDE.guest}/landlock.pl`]);
  return /^\d+\s*$/.test(said) ? Number(said) : 'not-running';
}
