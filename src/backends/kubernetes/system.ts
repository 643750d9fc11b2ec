import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { INSIDE } from '../../policy/inside.ts';
import { writeAccounts } from '../accounts.ts';
import type { SandboxPlan } from '../backend.ts';
import { hostArchitecture, sandboxFilter } from '../native/filter.ts';
import { writeSystemFiles } from '../system-files.ts';
import type { VolumeMount } from './plan.ts';

const HOSTS = 'hosts';
const FILTER = 'filter.bpf';

/** The files that lea puts over the image's. They are mounted empty, and filled once the proxy has an address. */
export function podSystemFiles(plan: SandboxPlan) {
  const written = [
    ...writeAccounts(plan.directory, plan.user),
    ...writeSystemFiles(plan.directory, plan, { system: 'image', nested: false }),
  ];
  const names = [
    ...written.map(({ source, target }) => ({ name: basename(source), target })),
    { name: HOSTS, target: '/etc/hosts' },
    // A restricted pod can have no profile of lea's, so the guest's `enter.sh` loads this over the runtime's own.
    { name: FILTER, target: join(INSIDE.root, FILTER) },
  ];
  return {
    mounts: names.map(
      ({ name, target }): VolumeMount => ({ subPath: `system/${name}`, target, writable: false, isFile: true }),
    ),
    /** In base64, by name. */
    contents: (proxyAddress: string): Record<string, string> => ({
      ...Object.fromEntries(written.map(({ source }) => [basename(source), readFileSync(source, 'base64')])),
      [FILTER]: sandboxFilter(hostArchitecture()).toString('base64'),
      [HOSTS]: btoa(`127.0.0.1 localhost ${plan.id}\n::1 localhost\n${proxyAddress} ${INSIDE.proxyHost}\n`),
    }),
  };
}
