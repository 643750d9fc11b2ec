import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import view from '../../../config/host-view.json' with { type: 'json' };
import type { Environment } from '../../policy/environment.ts';
import { isWithin, overlaps } from '../../policy/paths.ts';
import { realPath, waypoints } from '../../system/links.ts';
import { installationParts, isPlain } from './installations.ts';
import { isShown, type SystemView } from './system-view.ts';

export interface Toolchains {
  /** The user's PATH, in its order, without what the sandbox cannot see. */
  searchPath: string[];
  /** Those of its directories that are shown because they are on it. */
  programs: string[];
  readOnly: string[];
  variables: Environment;
}

export interface Surroundings {
  home: string;
  workspace: string;
  /** Never shown, whatever PATH says. */
  secret: string[];
  system: SystemView;
}

/** What a directory's programs keep elsewhere in the home. */
const COMPANIONS: Partial<Record<string, { paths: string[]; variables: Environment }>> = view.companions;

/**
 * What the programs on the user's PATH need. Only parts that are known to hold code are shown, never a whole
 * directory such as ~/.cargo, where credentials lie beside the programs.
 */
export function findToolchains(searchPath: string, { home, workspace, secret, system }: Surroundings): Toolchains {
  const found: Toolchains = { searchPath: [], programs: [], readOnly: [], variables: {} };
  const mayShow = (path: string) => isPlain(path) && ![workspace, ...secret].some((other) => overlaps(path, other));

  for (const entry of searchPath.split(delimiter).filter((path) => isAbsolute(path))) {
    const points = waypoints(entry);
    const directory = points.at(-1) ?? entry;
    // The sandbox decides where a link in its workspace leads, so nothing is mounted for one.
    if (isShown(directory, system) || points.some((point) => isWithin(point, workspace))) {
      found.searchPath.push(directory);
    } else if (view.programDirectories.includes(basename(directory)) && mayShow(directory)) {
      const companion = Object.entries(COMPANIONS).find(([name]) => realPath(join(home, name)) === directory)?.[1];
      const parts = companion?.paths.map((path) => join(home, path)) ?? installationParts(dirname(directory), home);
      found.searchPath.push(directory);
      found.programs.push(directory);
      found.readOnly.push(directory, ...parts.filter(mayShow));
      for (const [name, path] of Object.entries(companion?.variables ?? {})) found.variables[name] = join(home, path);
    }
  }
  return { ...found, searchPath: [...new Set(found.searchPath)], readOnly: [...new Set(found.readOnly)].sort() };
}
