import { dirname } from 'node:path';
import { isWithin } from '../policy/paths.ts';
import { waypoints } from '../system/links.ts';
import type { Host } from './backend.ts';
import { isShown, systemView } from './native/system-view.ts';
import { findToolchains } from './native/toolchains.ts';

/** Whether a backend that has no image shows one of the host's programs, and every link on the way to it. */
export function showsHostProgram(
  { env, paths }: Pick<Host, 'env' | 'paths'>,
  workspace: string,
  path: string,
): boolean {
  const points = waypoints(path);
  if (points.every((point) => isWithin(point, '/usr') || isWithin(point, workspace))) return true;
  const searchPath = `${env.PATH ?? ''}:${dirname(process.execPath)}`;
  const system = systemView(searchPath, []);
  const { readOnly } = findToolchains(searchPath, { home: paths.home, workspace, secret: [paths.state], system });
  const isSystemLink = (point: string) => system.links.some((link) => link.path === point);
  return points.every(
    (point) => isShown(point, system) || isSystemLink(point) || readOnly.some((root) => isWithin(point, root)),
  );
}
