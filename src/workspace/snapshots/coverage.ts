import { lstatSync } from 'node:fs';
import REBUILT from '../../../config/rebuilt-directories.json';
import { agentPaths } from '../../config/shipped-agents.ts';
import { nameOf, native, parentOf } from '../../system/names.ts';
import { databaseOf } from './databases.ts';
import type { Gap, Scope } from './format.ts';
import { isInGit } from './git-files.ts';
import { IgnoreRules } from './ignore-rules.ts';
import { isReadOnly } from './limit.ts';
import { inodeOf, type Status } from './status.ts';
import type { StoredTree } from './stored-tree.ts';

/** A file that git does not ignore is covered up to this size, however low the limit. */
export const LARGEST = 2 * 1024 ** 3;
/** Often ignored, yet the host's tools run what is in them. */
const TOOLING = [
  '.git',
  '.github',
  '.husky',
  '.cursor',
  '.vscode',
  '.idea',
  '.devcontainer',
  ...agentPaths('directories'),
];

/** Where a path stands with git. */
export interface Standing {
  isIgnored: boolean;
  /** The ignored directory or file, with nothing tracked in it, as part of which it counts towards the limit. */
  unit?: string | undefined;
}

export type Verdict = Standing | { why: Gap['why'] };

/** Decides, path by path, what a scan leaves out and what counts towards the limit. */
export interface Coverage {
  rules: IgnoreRules;
  directory(path: string, status: Status, parent: Standing): Verdict;
  file(path: string, status: Status, parent: Standing, isAmongHeavy: boolean): Verdict;
}

/** What a scan goes by. A comparison keeps to the decisions of the tree that it will be compared with. */
export interface Precedent {
  earlier: StoredTree | undefined;
  isComparison: boolean;
}

/** A snapshot holds all that it can, whether git ignores it or not. */
export class SnapshotCoverage implements Coverage {
  readonly rules: IgnoreRules;
  readonly #root: string;
  readonly #scope: Scope;
  readonly #earlier: StoredTree | undefined;
  readonly #isComparison: boolean;
  readonly #earlierGaps: Map<string | undefined, Gap>;
  #coveredInodes: Set<string | undefined> | undefined;

  constructor(root: string, scope: Scope, { earlier, isComparison }: Precedent) {
    this.rules = new IgnoreRules(root, { fixed: isComparison ? earlier?.tree.rules : undefined });
    this.#root = root;
    this.#scope = scope;
    this.#earlier = earlier;
    this.#isComparison = isComparison;
    this.#earlierGaps = new Map(earlier?.tree.gaps.filter(({ inode }) => inode).map((gap) => [gap.inode, gap]));
  }

  directory(path: string, status: Status, parent: Standing): Verdict {
    const gap = this.#earlierGap(path, status);
    if (gap) return gap;
    if (isInGit(path)) return parent;
    const isIgnored = parent.isIgnored || this.rules.matches(path, '/');
    const why = this.#exemption(path, status);
    if (why && (isIgnored || this.rules.ignoresItself(path)) && this.rules.isTracked(path) === false) return { why };
    const starts = isIgnored && !parent.unit && !this.#isAlwaysCompared(path, parent) && !this.rules.isTracked(path);
    return { isIgnored, unit: starts ? path : parent.unit };
  }

  /** Asking git's rules about every file would be slow, so those that weigh little together are simply covered. */
  file(path: string, status: Status, parent: Standing, isAmongHeavy: boolean): Verdict {
    const gap = this.#earlierGap(path, status);
    if (gap) return gap;
    if (status.kind === 'special') return { why: 'special' };
    const isScratch = this.#isScratch(databaseOf(path)) && !this.#isScratchInVain(path, status);
    if (isInGit(path) || (!isScratch && (parent.unit || !isAmongHeavy))) return parent;
    const isIgnored = parent.isIgnored || this.rules.matches(path, '');
    const isTracked = isIgnored && this.rules.isTracked(path);
    if (isScratch && isIgnored && isTracked === false) return { why: 'scratch' };
    if (parent.unit) return parent;
    if (isIgnored && !isTracked && !this.#isAlwaysCompared(databaseOf(path), parent)) {
      return { isIgnored, unit: databaseOf(path) };
    }
    return status.size > Math.max(LARGEST, this.#scope.limit) ? { why: 'too large' } : { isIgnored };
  }

  /** What the earlier tree left out, a comparison leaves out, wherever it has been moved. */
  #earlierGap(path: string, status: Status): Verdict | undefined {
    if (!this.#isComparison || !this.#earlier?.gaps.size) return undefined;
    const moved = this.#earlierGaps.get(inodeOf(status));
    const gap = moved ?? this.#earlier.gaps.get(path);
    const isOther = gap?.why === 'special' || (gap?.why === 'rebuilt' && status.kind !== 'directory');
    return gap && !isOther ? { why: gap.why } : undefined;
  }

  #exemption(path: string, status: Status): 'rebuilt' | 'scratch' | undefined {
    if (this.#isScratch(path)) return this.#isScratchInVain(path, status) ? undefined : 'scratch';
    if (this.#wasCovered(path, status) || isTooling(path)) return undefined;
    return isRebuilt(`${this.#root}/${path}`) ? 'rebuilt' : undefined;
  }

  #isScratch(path: string): boolean {
    return this.#scope.scratch.includes(path);
  }

  /** It was covered in spite of the setting, so whatever makes it ignored or untracked now may be a run's doing. */
  #isScratchInVain(path: string, status: Status): boolean {
    const wasListed = this.#earlier?.tree.scope?.scratch.includes(databaseOf(path)) ?? false;
    return wasListed && (this.#wasCovered(path, status) || this.#earlier?.entry(path) !== undefined);
  }

  /** By its place or its inode. What was read-only counts, or a run could exempt a directory by filling it. */
  #wasCovered(path: string, status: Status): boolean {
    if (!this.#earlier) return false;
    if (this.#earlier.folders.has(path)) return true;
    const gap = this.#earlier.gapAround(path);
    if (gap) return isReadOnly(gap) && this.#earlier.tree.scope !== undefined;
    this.#coveredInodes ??= new Set(this.#earlier.tree.folders.flatMap(({ inode }) => inode ?? []));
    return this.#coveredInodes.has(inodeOf(status));
  }

  /** What was covered is compared however it has grown, and so is all that is new in covered, ignored data. */
  #isAlwaysCompared(path: string, parent: Standing): boolean {
    return this.#isComparison && (parent.isIgnored || (this.#earlier?.mayHave(path) ?? false));
  }
}

/** Whether a directory is of a kind that a build or an install makes again. */
export function isRebuilt(directory: string): boolean {
  return hasRebuiltName(directory) || REBUILT.markers.some((name) => isThere(`${directory}/${name}`));
}

/** Whether a file, by being there, makes its directory one that is rebuilt. */
export function marksRebuilt(path: string): boolean {
  return REBUILT.markers.includes(nameOf(path));
}

export function hasRebuiltName(directory: string): boolean {
  return REBUILT.names.includes(nameOf(directory));
}

function isTooling(path: string): boolean {
  return [path, parentOf(path)].some((one) => TOOLING.includes(nameOf(one)));
}

function isThere(path: string): boolean {
  try {
    return lstatSync(native(path), { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}
