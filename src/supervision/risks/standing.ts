import { isAbsolute, join, relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { marksOf, statsOf } from '../../workspace/risks/inspect.ts';
import type { Risk } from '../../workspace/risks/judge.ts';
import { UNSEEN } from '../../workspace/risks/survey.ts';
import { currentRisks } from './check.ts';
import { type RiskReport, readWatch, recentRisks, watchedRuns } from './store.ts';

const MOST_PER_RUN = 1_000;
/** In directory entries. A walk holds up all else in its process. */
const EFFORT = 200_000;

export interface StandingRisks extends Pick<RiskReport, 'run' | 'program' | 'started' | 'omitted'> {
  risks: Risk[];
  /** False if the workspace is too large to walk while the run is still watched. */
  isComplete: boolean;
}

/** The risky changes of a sandbox's runs that are on disk now. */
export function standingRisks(files: SandboxFiles): StandingRisks[] {
  const watched = watchedRuns(files).flatMap((id) => {
    const watch = readWatch(files, id);
    return watch && !watch.untold ? { ...watch, ...currentRisks(files, id, EFFORT), omitted: 0 } : [];
  });
  const reported = recentRisks(files)
    .filter((report) => !watched.some(({ run }) => run === report.run))
    .map((report) => ({ ...report, risks: report.risks.filter((risk) => isThere(report, risk)), isComplete: true }));
  return [...watched, ...reported].map(({ run, program, started, risks, omitted, isComplete }) => ({
    run,
    program,
    started,
    risks: risks.slice(0, MOST_PER_RUN).map(({ path, what, why }) => ({ path, what, why })),
    omitted: omitted + Math.max(0, risks.length - MOST_PER_RUN),
    isComplete,
  }));
}

/** Where a report says too little to tell, a risk stands for as long as its file does. */
function isThere({ workspace, gitDirectories = [] }: RiskReport, { path, what, id }: RiskReport['risks'][number]) {
  const isGitDirectory = isAbsolute(path);
  const root = isGitDirectory ? gitDirectories.find((directory) => isWithin(path, directory)) : workspace;
  if (root === undefined) return statsOf(path) !== undefined;
  const name = isGitDirectory ? relative(root, path) : path;
  // A name that is not UTF-8 cannot be looked up again.
  if (what === UNSEEN.what) return name.includes('\ufffd') || statsOf(join(root, name)) !== undefined;
  return marksOf({ root, isGitDirectory }, name).some((mark) => (id ? mark.id === id : mark.what === what));
}
