import { lstatSync } from 'node:fs';
import { damageTo } from '../../system/files.ts';
import { isUnder, listNames, nameOf, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';
import { hasRebuiltName, marksRebuilt, type Verdict } from '../snapshots/coverage.ts';
import { statusOf } from '../snapshots/status.ts';
import { isGit, WorkCoverage } from './coverage.ts';
import { readBase } from './progress.ts';
import type { Task } from './store.ts';

/**
 * Which paths of a task's copy must come back from a pod: its git directories, what `readWork` would not pass over, and
 * the files by which that is decided. It goes by the copy as it is now, so make another once more files have come.
 */
export function returningFrom(task: Task): (path: string, isDirectory: boolean) => boolean {
  const origin = task.origin();
  if (!origin) throw damageTo(task.directory, task.fix);
  const { rules } = readBase(task, origin);
  const coverage = new WorkCoverage(task.copy, rules);
  // The pod's file is not here yet. Whatever its size or kind, it is work or is reported as left out.
  const status = { ...statusOf('', lstatSync(task.directory)), kind: 'file' as const, size: 0 };
  const verdicts = new Map<string, Verdict>();

  const judge = (directory: string): Verdict => {
    const known = verdicts.get(directory);
    if (known) return known;
    const parent = directory === '' ? { isIgnored: false } : judge(parentOf(directory));
    const verdict = directory === '' || 'why' in parent ? parent : coverage.directory(directory, status, parent);
    if (!('why' in verdict)) {
      coverage.rules.enter(directory, ifReachable(() => inDirectory(task.copy, directory, LIST, listNames)) ?? []);
    }
    verdicts.set(directory, verdict);
    return verdict;
  };
  /** A marker may go again, so such a directory is listed, though nothing else in it comes. */
  const isMarked = (directory: string) => {
    const verdict = judge(directory);
    const isItself = !('why' in judge(parentOf(directory)));
    return isItself && 'why' in verdict && verdict.why === 'rebuilt' && !hasRebuiltName(directory);
  };

  return (path, isDirectory) => {
    if (path.split('/').some(isGit)) return true;
    if (rules.repositories.some((repository) => isUnder(path, repository) || isUnder(repository, path))) return true;
    const parent = judge(parentOf(path));
    if ('why' in parent) return marksRebuilt(path) && isMarked(parentOf(path));
    if (isDirectory) return !('why' in judge(path)) || isMarked(path);
    if (nameOf(path) === '.gitignore' || marksRebuilt(path)) return true;
    const verdict = coverage.file(path, status, parent);
    return !('why' in verdict) || verdict.why !== 'ignored';
  };
}
