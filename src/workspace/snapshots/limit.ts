import { LeaError } from '../../errors.ts';
import { isUnder, lineage, native, parentOf } from '../../system/names.ts';
import type { Gap } from './format.ts';

/* What a snapshot cannot hold, a run must not change. This decides which paths those are. */

/** Copying a file takes time however small it is. */
const LEAST_WEIGHT = 16 * 1024;
/** Each is a mount, and so are the directories above it. */
const MOST_READ_ONLY = 50;
const LONGEST_PATH = 500;

export function weightOf(files: { size: number }[]): number {
  return files.reduce((sum, { size }) => sum + Math.max(size, LEAST_WEIGHT), 0);
}

export function isReadOnly({ why }: Pick<Gap, 'why'>): boolean {
  return why === 'too large' || why === 'unreadable';
}

/** The units of ignored data that do not fit, when the smallest go first. */
export function unitsPast(limit: number, weights: Map<string, number>): Set<string> {
  let total = 0;
  const smallestFirst = [...weights].sort(([one, a], [other, b]) => a - b || (one < other ? -1 : 1));
  return new Set(
    smallestFirst.flatMap(([unit, weight]) => {
      total += weight;
      return total > limit ? unit : [];
    }),
  );
}

/** Paths that can be mounted, and are few enough, and between them hold all of `paths`. */
export function mountPointsFor(paths: string[]): string[] {
  const isMountable = (path: string) => native(path) === path && path.length <= LONGEST_PATH && !/\p{Cc}/u.test(path);
  let points = outermost(paths.map((path) => lineage(path).find(isMountable) ?? ''));
  while (points.length > MOST_READ_ONLY) {
    const directories = busiestDirectories(points);
    if (directories.length === 0) break;
    points = outermost([...points, ...directories]);
  }
  if (points.length <= MOST_READ_ONLY && !points.includes('')) return points;
  throw new LeaError(
    `${paths[0]}${paths.length > 1 ? ` and ${paths.length - 1} more` : ''} can be neither copied nor made read-only where they are.`,
    'Move them into one directory, raise workspace.snapshotLimit, or start without a snapshot: --no-snapshot',
  );
}

/** The directories whose mounts spare the most others: first of the points' parents, then of those further up. */
function busiestDirectories(points: string[]): string[] {
  for (let above = points.map(parentOf); above.some(Boolean); above = above.map(parentOf)) {
    const counts = new Map<string, number>();
    for (const directory of above.filter(Boolean)) counts.set(directory, (counts.get(directory) ?? 0) + 1);
    let excess = points.length - MOST_READ_ONLY;
    const chosen: string[] = [];
    for (const [directory, count] of [...counts].sort(([, a], [, b]) => b - a)) {
      if (count < 2 || excess <= 0) break;
      chosen.push(directory);
      excess -= count - 1;
    }
    if (chosen.length > 0) return chosen;
  }
  // Points at different depths meet only here.
  const tops = points.flatMap((path) => lineage(path).at(-2) ?? []);
  return tops.filter((top) => points.filter((path) => isUnder(path, top)).length > 1).slice(0, 1);
}

function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !lineage(path).some((above) => above !== path && all.has(above))).sort();
}
