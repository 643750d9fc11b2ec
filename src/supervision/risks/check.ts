import { LeaError, messageOf } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { runsIn } from '../../protocol/proxy.ts';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { readState } from '../../sandbox/state.ts';
import type { Caller } from '../../sandbox/target.ts';
import { spawnApart } from '../../system/descriptors.ts';
import { installed } from '../../system/installation.ts';
import { identify, isAlive } from '../../system/processes.ts';
import type { Risk } from '../../workspace/risks/judge.ts';
import { summarise } from '../../workspace/risks/summary.ts';
import { type Survey, type SurveyOptions, survey } from '../../workspace/risks/survey.ts';
import { predates } from './inventory.ts';
import {
  readWatch,
  rememberPaths,
  removeWatch,
  reportPath,
  type Watch,
  watchedRuns,
  writeReport,
  writeWatch,
} from './store.ts';

/** What even the shortest command waits for: enough for a usual `node_modules`. A directory entry costs one. */
export const BRIEF_EFFORT = 100_000;

/** How much of the workspace a check may read, and what spares it some. */
export interface Means extends Pick<SurveyOptions, 'remember'> {
  effort: number;
}
const THOROUGH: Means = { effort: Number.POSITIVE_INFINITY };

type Teller = Pick<Caller, 'paths' | 'report'>;

/** The risky changes so far of a run that is still going, as far as `effort` reaches. It stores nothing. */
export function currentRisks(
  files: SandboxFiles,
  run: string,
  effort = THOROUGH.effort,
): { risks: Risk[]; isComplete: boolean } {
  const watch = readWatch(files, run);
  const surveys = watch ? surveyAll(files, watch, { effort }) : [];
  return {
    risks: surveys.flatMap(({ risks }) => risks).map(({ path, what, why }) => ({ path, what, why })),
    isComplete: surveys.every(({ isComplete }) => isComplete),
  };
}

/** Reports on a run that has just ended. What the effort does not cover is left to a process in the background. */
export function concludeWatch({ paths, report }: Teller, files: SandboxFiles, watch: Watch, means: Means): void {
  const { fresh, isComplete } = check(files, watch, means, (risks) => {
    if (risks.length > 0) report.warn(describe(files, watch, risks, 'risky changes during this run'));
  });
  if (isComplete) {
    removeWatch(files, watch.run);
    return;
  }
  const args = [installed('dist/lea.cjs'), '__check-risks', JSON.stringify(paths), files.id, watch.run];
  const checker = spawnApart(process.execPath, args, ['pipe', 'ignore', 'ignore']);
  checker.on('error', () => {}).unref();
  try {
    const holder = checker.pid === undefined ? watch.holder : identify(checker.pid);
    writeWatch(files, { ...watch, holder, told: fresh.map(({ id }) => id) });
  } finally {
    // It waits for this, so that it reads the watch only once that is its own.
    checker.stdin?.on('error', () => {}).end();
  }
  report.warn('this workspace is large, so the check for risky changes goes on; a later lea reports what it finds');
}

export function checkInBackground(files: SandboxFiles, run: string): void {
  const watch = readWatch(files, run);
  if (!watch) return;
  const { fresh } = check(files, watch, THOROUGH, () => {});
  if (fresh.length > 0) writeWatch(files, { ...watch, untold: fresh });
  else removeWatch(files, run);
}

/** Reports on the runs whose monitors were killed, or left the check to the background. */
export function reportEarlierRisks({ paths, report }: Teller, files: SandboxFiles): void {
  for (const run of watchedRuns(files)) {
    try {
      const watch = readWatch(files, run);
      if (watch && (watch.untold || !isAlive(watch.holder))) takeOver({ paths, report }, files, watch);
    } catch (error) {
      const fix = error instanceof LeaError ? ` ${error.fix}` : '';
      report.warn(`could not check an earlier run for risky changes: ${messageOf(error)}${fix}`);
    }
  }
}

function takeOver({ report }: Teller, files: SandboxFiles, watch: Watch): void {
  const heading = `risky changes in ${watch.workspace} since ${watch.program} started there at ${watch.started}`;
  const tell = (risks: Risk[]) => {
    if (risks.length > 0) report.warn(describe(files, watch, risks, plainText(heading)));
  };
  if (watch.untold) {
    tell(watch.untold);
    removeWatch(files, watch.run);
    return;
  }
  // Until its sandbox is cleared away, the command may have outlived its monitor and still be writing.
  const mayGoOn = runsIn(readState(files)).some(({ id }) => id === watch.run);
  const { fresh } = check(files, watch, THOROUGH, tell);
  if (mayGoOn) writeWatch(files, { ...watch, told: [...watch.told, ...fresh.map(({ id }) => id)] });
  else removeWatch(files, watch.run);
}

/** Tells before it stores, so that a full disk does not keep a finding from the user. */
function check(files: SandboxFiles, watch: Watch, means: Means, tell: (risks: Risk[]) => void) {
  const surveys = surveyAll(files, watch, means);
  const found = surveys.flatMap(({ risks }) => risks);
  const told = new Set(watch.told);
  const fresh = found.filter(({ id }) => !told.has(id));
  const isComplete = surveys.every((each) => each.isComplete);
  tell(fresh);
  if (found.length > 0) writeReport(files, watch, found);
  if (isComplete) rememberPaths(files, Object.fromEntries(surveys.map(({ root, notable }) => [root, notable])));
  return { fresh, isComplete };
}

function surveyAll(files: SandboxFiles, watch: Watch, { effort, remember }: Means): (Survey & { root: string })[] {
  return watch.baselines.map((baseline) => ({
    root: baseline.root,
    ...survey(baseline, effort, {
      wasThere: predates(files, watch, baseline.root),
      remember: baseline.root === watch.workspace ? remember : undefined,
    }),
  }));
}

function describe(files: SandboxFiles, watch: Watch, risks: Risk[], heading: string): string {
  const { lines, isAbridged } = summarise(risks);
  const more = isAbridged ? [`the longer list is in ${reportPath(files, watch.run)}`] : [];
  return [`${heading}:`, ...lines, ...more].join('\n  ');
}
