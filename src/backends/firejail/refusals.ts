import { basename, join } from 'node:path';
import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { digest } from '../../system/digest.ts';
import type { Mount } from '../../workspace/mounts/arrange.ts';
import type { SandboxPlan } from '../backend.ts';

export const OTHER_BACKENDS = 'Use --backend docker or --backend bubblewrap';

export function isMask({ target }: Mount, { workspace, hidden }: SandboxPlan): boolean {
  return hidden.some((name) => join(workspace, name) === target);
}

/** Refuses, by name, the parts of a plan that need one directory or file to be shown in place of another. */
export function refuseSubstitutions(plan: SandboxPlan): void {
  if (plan.user.uid === 0) {
    throw new LeaError('The firejail backend does not confine root.', `${OTHER_BACKENDS}, or run lea as another user.`);
  }
  const substituted = plan.mounts.filter(
    (mount) => mount.source !== mount.target && !isWithin(mount.target, INSIDE.root) && !isMask(mount, plan),
  );
  // A mask is named by the digest of its content.
  const filled = plan.mounts.filter(
    (mount) => isMask(mount, plan) && basename(mount.source) !== digest(Buffer.alloc(0)),
  );
  const wanted = [
    ...filled.map(({ target }) => `other content for ${target} (workspace.envFile)`),
    ...(plan.autonomy === 'full' ? [] : [`autonomy: ${plan.autonomy}, which needs the agents' hooks in /etc`]),
    ...substituted.map(({ target }) =>
      isWithin(target, plan.workspace) ? `a private ${target} (workspace.private)` : `a mount on ${target}`,
    ),
  ];
  if (wanted.length > 0) {
    throw new LeaError(
      `The firejail backend cannot give ${wanted.join('; ')}.`,
      `${OTHER_BACKENDS}, or remove the setting.`,
    );
  }
  // This path is written into scripts and settings, in place of /lea.
  if (/[^\w/.@+-]/.test(plan.directory)) {
    throw new LeaError(
      `The firejail backend cannot keep lea's state in ${plan.directory}.`,
      'Set LEA_HOME to a path of ASCII letters, digits and . _ - alone.',
    );
  }
}
