import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Environment } from '../../policy/environment.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin } from '../../policy/paths.ts';
import { sharedFiles } from '../../protocol/layout.ts';
import { installed } from '../../system/installation.ts';
import { realPath, waypoints } from '../../system/links.ts';
import { SYSTEM_PATH } from '../../system/programs.ts';
import { accountHome } from '../../system/user.ts';
import { type Mount, samePath } from '../../workspace/mounts/arrange.ts';
import type { Host, RunSpec, SandboxPlan } from '../backend.ts';
import { fetchSupport } from './fetch.ts';
import { isShown, type SystemView, systemView } from './system-view.ts';
import { findToolchains } from './toolchains.ts';

/** What a run has of the host in place of an image. */
export interface Scene {
  system: SystemView;
  /** Directories that must not be seen, even if the system's happen to hold them. */
  conceal: string[];
  /** The user's toolchains and lea's own parts. They go before the plan's. */
  mounts: Mount[];
  env: Environment;
}

export function sceneFor({ env, paths }: Host, plan: SandboxPlan, spec: RunSpec): Scene {
  const own = [realPath(paths.settings), paths.state];
  const searchPath = withoutPlantedLinks(`${env.PATH ?? ''}:${dirname(process.execPath)}`, plan);
  const system = systemView(searchPath);
  const tools = findToolchains(searchPath, { home: paths.home, workspace: plan.workspace, secret: own, system });
  const node = isShown(process.execPath, system) ? [] : [process.execPath];
  const fetching = fetchSupport();
  return {
    system,
    conceal: [paths.home, accountHome() ?? paths.home, ...own].filter((path) => existsSync(path)).sort(),
    mounts: [
      ...[...tools.readOnly, ...node].map((path) => samePath(path, false)),
      { source: installed('dist/guest'), target: INSIDE.guest, writable: false },
      { source: sharedFiles(plan.directory).sockets, target: INSIDE.sockets, writable: false },
      ...fetching.mounts,
    ],
    env: {
      ...tools.variables,
      ...fetching.variables,
      ...spec.env,
      // The run's PATH begins in its home, and nothing from there may start before Landlock. enter.sh then takes it up.
      PATH: SYSTEM_PATH,
      LEA_PATH: [...new Set([INSIDE.bin, INSIDE.guestBin, ...tools.searchPath, ...SYSTEM_PATH.split(':')])].join(':'),
      LEA_NODE: process.execPath,
    },
  };
}

/** The sandbox decides where a link in a writable mount leads, so nothing may be mounted for one. */
function withoutPlantedLinks(searchPath: string, { mounts, workspace }: SandboxPlan): string {
  const hostile = mounts.filter(({ source, writable }) => writable && !isWithin(source, workspace));
  const isPlanted = (link: string) => hostile.some(({ source }) => isWithin(link, source));
  return searchPath
    .split(':')
    .filter((entry) => !waypoints(entry).slice(0, -1).some(isPlanted))
    .join(':');
}
