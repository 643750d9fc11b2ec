import { lstatSync } from 'node:fs';
import { childOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';
import { pacer } from '../../system/waiting.ts';
import type { Coverage, Standing, Verdict } from './coverage.ts';
import type { Folder, Gap } from './format.ts';
import { weightOf } from './limit.ts';
import { identityOf, type Quiet, type QuietFolders } from './quiet.ts';
import { inodeOf, listStatuses, type Status, statusOf } from './status.ts';
import type { StoredTree } from './stored-tree.ts';

const LIGHT = 1 << 20;

/** A directory that a scan may store. */
export interface Visit extends Standing {
  path: string;
  status: Status;
  /** Its covered files and links. */
  files: Status[];
  /** The same directory in an earlier tree, if no file in it has changed since. Then `files` is empty. */
  unchanged?: Folder;
  /** Whether the next scan would decide the same of its files, so long as none of them changes. */
  isPlain: boolean;
}

/** A workspace by status alone: no content is read, so that its size is known before any is copied. */
export interface Walk {
  visits: Visit[];
  gaps: Gap[];
  /** Each unit of ignored data, with its weight and the directory or files that it is. */
  units: Map<string, { weight: number; members: Omit<Gap, 'why'>[] }>;
}

export interface WalkOptions {
  coverage: Coverage;
  limit: number;
  known: StoredTree | undefined;
  quiet: QuietFolders;
}

export async function walk(root: string, { coverage, limit, known, quiet }: WalkOptions): Promise<Walk> {
  const found: Walk = { visits: [], gaps: [], units: new Map() };
  const knownRules = new Map(known?.tree.rules);
  const pending: Visit[] = [visitOf('', statusOf('', lstatSync(root)), { isIgnored: false })];
  const breathe = pacer();

  const weigh = (unit: string, weight: number, ...members: Omit<Gap, 'why'>[]) => {
    const data = found.units.get(unit) ?? { weight: 0, members: [] };
    found.units.set(unit, { weight: data.weight + weight, members: [...data.members, ...members] });
  };
  const take = (parent: Visit, status: Status, verdict: Verdict) => {
    const path = childOf(parent.path, status.name);
    const isDirectory = status.kind === 'directory';
    if ('why' in verdict) found.gaps.push({ path, why: verdict.why, inode: inodeOf(status) });
    else if (isDirectory) pending.push(visitOf(path, status, verdict));
    else parent.files.push(status);
    const unit = 'why' in verdict || verdict.unit === parent.unit ? undefined : verdict.unit;
    if (unit) weigh(unit, isDirectory ? 0 : weightOf([status]), { path, inode: inodeOf(status) });
    if (!isDirectory && (unit || 'why' in verdict || (verdict.isIgnored && !verdict.unit))) parent.isPlain = false;
  };

  const skip = (visit: Visit, { folder, directories }: Quiet): boolean => {
    const isAsBefore =
      folder.identity === identityOf(visit.status) && visit.isIgnored === (folder.weight !== undefined);
    if (!isAsBefore) return false;
    visit.unchanged = folder;
    for (const status of directories) {
      const path = childOf(visit.path, status.name);
      const child = known?.folders.get(path);
      // The rules are the same, so what they did not ignore then they do not ignore now.
      const isOrdinary = child !== undefined && child.weight === undefined && !visit.isIgnored;
      take(visit, status, isOrdinary ? { isIgnored: false } : coverage.directory(path, status, visit));
    }
    return true;
  };
  const look = (visit: Visit): boolean => {
    const { path } = visit;
    const list = () => inDirectory(root, path, LIST, (handle) => listStatuses(handle, path));
    const statuses = path === '' ? list() : ifReachable(list);
    if (!statuses) return false;
    const names = statuses.map(({ name }) => name);
    coverage.rules.enter(path, names);
    if (coverage.rules.patterns.get(path) !== knownRules.get(path)) quiet.clear();
    // Outside a unit, whether an ignored file counts depends on git's index.
    if (names.includes('.git') || names.includes('.gitignore') || (visit.isIgnored && !visit.unit))
      visit.isPlain = false;
    const isHeavy = weightOf(statuses.filter(({ kind }) => kind !== 'directory')) > LIGHT;
    for (const status of statuses) {
      const child = childOf(path, status.name);
      const isDirectory = status.kind === 'directory';
      take(
        visit,
        status,
        isDirectory ? coverage.directory(child, status, visit) : coverage.file(child, status, visit, isHeavy),
      );
    }
    return true;
  };

  for (let visit = pending.pop(); visit; visit = pending.pop()) {
    const { path, unit, status } = visit;
    if (unit && (found.units.get(unit)?.weight ?? 0) > limit) continue;
    const unchanged = quiet.get(path);
    if ((unchanged && skip(visit, unchanged)) || look(visit)) found.visits.push(visit);
    else found.gaps.push({ path, why: 'unreadable', inode: inodeOf(status) });
    if (unit) weigh(unit, visit.unchanged?.weight ?? weightOf(visit.files));
    const breath = breathe();
    if (breath) await breath;
  }
  return found;
}

function visitOf(path: string, status: Status, { isIgnored, unit }: Standing): Visit {
  return { path, status, isIgnored, unit, files: [], isPlain: true };
}
