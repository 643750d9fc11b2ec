import { lstatSync, readdirSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { isWithin, lineage } from '../../policy/paths.ts';
import { ifPresent } from '../../system/files.ts';
import { waypoints } from '../../system/links.ts';
import { readIndex } from '../git/index-file.ts';
import { gitDirectoryAt } from '../git/worktree.ts';

/** For each pattern of `workspace.hide`, the names that git has tracked at every launch since the pattern's first. */
export type Tracked = Record<string, string[]>;

export interface Hiding {
  hidden: string[];
  /** What a pattern names and the sandbox can read all the same. */
  exposed: { name: string; why: 'tracked' | 'link' | 'directory' }[];
  tracked: Tracked;
}

/** Which files to mask. A sandbox can write git's index, so a name can leave `before` and never join it. */
export function findHidden(workspace: string, patterns: string[], before: Tracked): Hiding {
  const tracked = new Map(Object.entries(before));
  for (const pattern of patterns) {
    const earlier = tracked.get(pattern);
    const now = earlier?.length === 0 ? [] : trackedNames(workspace, pattern);
    tracked.set(pattern, earlier?.filter((name) => now.includes(name)) ?? now);
  }
  const isTracked = (name: string) =>
    patterns.every((pattern) => !matches(pattern, name) || tracked.get(pattern)?.includes(name));

  const entries = patterns.some((pattern) => pattern.includes('*')) ? readdirSync(workspace) : [];
  const names = patterns.flatMap((pattern) =>
    pattern.includes('*') ? entries.filter((name) => name !== '.git' && matches(pattern, name)) : pattern,
  );
  const hiding: Hiding = { hidden: [], exposed: [], tracked: Object.fromEntries(tracked) };
  const linked = new Map<string, string>();
  for (const name of [...new Set(names)].sort()) {
    const points = waypoints(join(workspace, name));
    const end = points.at(-1) ?? workspace;
    // A link out of the workspace leads nowhere inside.
    const stats = isWithin(end, workspace) ? ifPresent(() => lstatSync(end)) : undefined;
    if (!stats) continue;
    if (points.length > 1) linked.set(name, relative(workspace, end));
    else if (stats.isDirectory()) hiding.exposed.push({ name, why: 'directory' });
    else if (isTracked(name)) hiding.exposed.push({ name, why: 'tracked' });
    else hiding.hidden.push(name);
  }
  for (const [name, end] of linked) if (!hiding.hidden.includes(end)) hiding.exposed.push({ name, why: 'link' });
  return hiding;
}

function trackedNames(workspace: string, pattern: string): string[] {
  const [prefix = ''] = pattern.split('*');
  const directory = dirname(join(workspace, pattern));
  for (const root of lineage(directory)) {
    const gitDirectory = gitDirectoryAt(root);
    if (gitDirectory === undefined) continue;
    const paths = readIndex(gitDirectory)?.startingWith(relative(root, `${workspace}/${prefix}x`).slice(0, -1)) ?? [];
    return paths.map((path) => relative(workspace, join(root, path))).filter((name) => matches(pattern, name));
  }
  return [];
}

function matches(pattern: string, name: string): boolean {
  const parts = pattern.split('*').map((part) => part.replace(/[\\^$.+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`^${parts.join('[^/]*')}$`).test(name);
}
