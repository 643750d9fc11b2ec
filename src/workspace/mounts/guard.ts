import { LeaError } from '../../errors.ts';
import { INSIDE } from '../../policy/inside.ts';
import { isWithin, overlaps } from '../../policy/paths.ts';

/** Something on the host that a sandbox must not be able to write or reach. */
export interface Guarded {
  what: string;
  /** Its own path and every link on the way to it. */
  waypoints: string[];
}

const KERNEL = ['/proc', '/sys', '/dev'];
const SYSTEM = [
  '/etc',
  '/usr',
  '/bin',
  '/sbin',
  '/lib',
  '/lib64',
  '/boot',
  '/run',
  '/var',
  '/tmp',
  '/home',
  '/Users',
  '/var/tmp',
  '/private/tmp',
];
const SYSTEM_TREES = [
  ...['/etc', '/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/boot', '/run', INSIDE.home],
  ...['/var/run', '/var/lib', '/var/log', '/var/spool', '/var/snap'],
  ...['/System', '/Library', '/private/etc', '/private/var/run', '/private/var/db'],
];

/** Refuses a workspace through which a sandbox would get more than a project. */
export function checkWorkspace(workspace: string, homes: string[], guarded: Guarded[]): void {
  const problem = findProblem(workspace, homes, guarded);
  if (problem === undefined) return;
  const fix = "Run lea in a project's own directory, or name one with --workspace.";
  throw new LeaError(`${workspace} cannot be a workspace: ${problem}.`, fix);
}

/** The same for a mount, which has no reason to lie in the system's directories either. */
export function checkMount(directory: string, homes: string[], guarded: Guarded[]): void {
  const isSystem = SYSTEM_TREES.some((root) => overlaps(directory, root));
  const problem = findProblem(directory, homes, guarded) ?? (isSystem ? 'it is a system directory' : undefined);
  if (problem === undefined) return;
  throw new LeaError(
    `${directory} cannot be mounted: ${problem}.`,
    'Mount a directory that holds only what is needed.',
  );
}

/** Whether a mount there would take something from the sandbox, or cover a home. */
export function isSystemDirectory(directory: string, homes: string[]): boolean {
  return SYSTEM_TREES.some((root) => overlaps(directory, root)) || findProblem(directory, homes, []) !== undefined;
}

function findProblem(workspace: string, homes: string[], guarded: Guarded[]): string | undefined {
  if (workspace === '/') return 'it is the whole file system';
  if (homes.includes(workspace)) return 'it is your home directory';
  if (homes.some((home) => isWithin(home, workspace))) return 'it holds your home directory';
  if (SYSTEM.includes(workspace) || [...KERNEL, INSIDE.root].some((root) => isWithin(workspace, root))) {
    return 'it is a system directory';
  }
  for (const { what, waypoints } of guarded) {
    const point = waypoints.find((waypoint) => overlaps(waypoint, workspace));
    if (point) return `it ${isWithin(point, workspace) ? 'holds' : 'lies inside'} ${what} (${point})`;
  }
  return undefined;
}
