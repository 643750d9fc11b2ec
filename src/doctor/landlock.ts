import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { promisify } from 'node:util';
import { type Finding, type LandlockSupport, ok, warn } from '../backends/diagnosis.ts';
import { INSIDE } from '../policy/inside.ts';
import { installed } from '../system/installation.ts';
import type { Check } from './groundwork.ts';

const CODE = 'host.landlock';
const PERL = INSIDE.perl;

export const checkLandlock: Check = async ({ resolved, backend, diagnosis, target }) => {
  if (!resolved || !backend || diagnosis?.cluster) return [];
  if (resolved.settings.nested) return [ok(CODE, 'Landlock is off: nested containers cannot work under it.')];
  const inside = await diagnosis?.landlock?.(resolved.settings, target.files.id);
  return [judgeLandlock(inside?.support ?? (await askHost()), inside?.runtime)];
};

/** `runtime` is given when it brings a kernel of its own. */
export function judgeLandlock(support: LandlockSupport, runtime?: string): Finding {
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

async function askHost(): Promise<LandlockSupport> {
  if (!existsSync(PERL)) return 'no-perl';
  const { stdout } = await promisify(execFile)(PERL, [installed('dist/guest/landlock.pl')], { env: {}, cwd: '/' });
  return Number(stdout);
}
