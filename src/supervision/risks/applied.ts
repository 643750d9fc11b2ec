import type { SandboxFiles } from '../../sandbox/identity.ts';
import { marksOf } from '../../workspace/risks/inspect.ts';
import { type Reported, writeReport } from './store.ts';

/** To be called before an apply writes these paths. Gives what records its risky changes, as those of a run are. */
export function watchApply(files: SandboxFiles, apply: Omit<Reported, 'baselines'>, paths: string[]): () => void {
  const tree = { root: apply.workspace, isGitDirectory: false };
  const marks = () => paths.flatMap((path) => marksOf(tree, path).map((mark) => ({ ...mark, path })));
  const before = new Set(marks().map(({ id }) => id));
  return () => {
    const found = marks().filter(({ id }) => !before.has(id));
    if (found.length > 0) writeReport(files, { ...apply, baselines: [] }, found);
  };
}
