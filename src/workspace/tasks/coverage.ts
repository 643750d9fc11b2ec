import { nameOf } from '../../system/names.ts';
import { type Coverage, isRebuilt, LARGEST, type Standing, type Verdict } from '../snapshots/coverage.ts';
import { type IgnoreOptions, IgnoreRules } from '../snapshots/ignore-rules.ts';
import type { Status } from '../snapshots/status.ts';

export interface WorkRules extends Omit<IgnoreOptions, 'fixed'> {
  /** The git directories that have another name than `.git`. */
  repositories: string[];
  isHidden(path: string): boolean;
  /** In a task's copy: what it started with counts, whatever its .gitignore has come to say. */
  startedWith?(path: string): boolean;
}

/** The files that go into a task and come back from it: those that `git add` would take, and no hidden one. */
export class WorkCoverage implements Coverage {
  readonly rules: IgnoreRules;
  readonly #root: string;
  readonly #work: WorkRules;

  constructor(root: string, work: WorkRules) {
    this.rules = new IgnoreRules(root, work);
    this.#root = root;
    this.#work = work;
  }

  directory(path: string, _status: Status, parent: Standing): Verdict {
    const { startedWith, repositories } = this.#work;
    if (isGit(path) || repositories.includes(path)) return { why: 'ignored' };
    const isIgnored = parent.isIgnored || this.rules.matches(path, '/');
    if (startedWith?.(path)) return { isIgnored };
    // A task that adds its packages to git does not make them work.
    if (isRebuilt(`${this.#root}/${path}`) && (startedWith || !this.rules.isTracked(path))) return { why: 'rebuilt' };
    return isIgnored && !this.rules.isTracked(path) ? { why: 'ignored' } : { isIgnored };
  }

  file(path: string, status: Status, parent: Standing): Verdict {
    const { startedWith, isHidden } = this.#work;
    if (isGit(path)) return { why: 'ignored' };
    if (status.kind === 'special') return { why: 'special' };
    if (isHidden(path) && !startedWith?.(path)) return { why: 'hidden' };
    const isIgnored = parent.isIgnored || this.rules.matches(path, '');
    if (isIgnored && !startedWith?.(path) && !this.rules.isTracked(path)) return { why: 'ignored' };
    return status.size > LARGEST ? { why: 'too large' } : { isIgnored };
  }
}

/** In any letter case, and with the marks that macOS passes over in a name. */
export function isGit(path: string): boolean {
  return /^\.git$/i.test(nameOf(path).replace(/\p{Cf}/gu, ''));
}
