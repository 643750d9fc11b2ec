import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { SandboxPlan } from '../../backends/backend.ts';
import type { Paths } from '../../config/paths.ts';
import { messageOf } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import type { RunInfo } from '../../protocol/proxy.ts';
import type { Launch } from '../../sandbox/resolve.ts';
import { identify } from '../../system/processes.ts';
import type { Reporter } from '../../system/reporter.ts';
import { takeBaseline } from '../../workspace/risks/baseline.ts';
import type { Tree } from '../../workspace/risks/inspect.ts';
import { BRIEF_EFFORT, concludeWatch, type Means } from './check.ts';
import { outdatedPaths, takeInventory } from './inventory.ts';
import { rememberedPaths, type Watch, writeWatch } from './store.ts';

/** A longer command earns a longer check, of roughly a tenth of its own time. */
const EFFORT_PER_MS = 50;

/** Notes how things stand before a run, and reports the risky changes after it. Only a sandbox's first run walks before. */
export function watchRisks(
  paths: Paths,
  { files, plan }: Launch,
  run: RunInfo,
  { isCommand, hasStarted, remember }: { isCommand: boolean; hasStarted: boolean } & Pick<Means, 'remember'>,
): (report: Reporter) => void {
  const trees = watchedTrees(plan);
  if (hasStarted) takeInventory(files, trees);
  const remembered = rememberedPaths(files);
  const start = performance.now();
  const watch: Watch = {
    version: 1,
    run: run.id,
    program: run.program,
    workspace: plan.workspace,
    started: new Date().toISOString(),
    holder: identify(process.pid),
    baselines: trees.map((tree) => takeBaseline(tree, remembered[tree.root] ?? [], outdatedPaths(files, tree))),
    told: [],
  };
  writeWatch(files, watch);
  return (report) => {
    const earned = BRIEF_EFFORT + EFFORT_PER_MS * (performance.now() - start);
    try {
      concludeWatch({ paths, report }, files, watch, {
        effort: isCommand ? earned : Number.POSITIVE_INFINITY,
        remember,
      });
    } catch (error) {
      // The command's exit code matters more, and the watch stays for the next lea.
      report.warn(`could not finish the check for risky changes: ${messageOf(error)}`);
    }
  };
}

/** The workspace, and the git directories that the user has mounted writable. */
function watchedTrees({ workspace, mounts }: Pick<SandboxPlan, 'workspace' | 'mounts'>): Tree[] {
  const outside = mounts
    .filter(({ source, target, writable }) => writable && source === target && !isWithin(source, workspace))
    .map(({ source }) => source)
    .filter((source) => /\.git(\/|$)/.test(source) || existsSync(join(source, 'HEAD')));
  const outermost = outside.filter((root) => !outside.some((other) => other !== root && isWithin(root, other)));
  return [{ root: workspace, isGitDirectory: false }, ...outermost.map((root) => ({ root, isGitDirectory: true }))];
}
