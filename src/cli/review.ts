import { basename, dirname, join, relative, resolve } from 'node:path';
import { Option } from 'commander';
import { LeaError } from '../errors.ts';
import { isWithin } from '../policy/paths.ts';
import { plainText, some } from '../policy/text.ts';
import type { FileChange, PathAndReason } from '../protocol/task-status.ts';
import type { Caller, SandboxTarget } from '../sandbox/target.ts';
import { FILE, type WaitingSummary } from '../supervision/accept.ts';
import { howToFetch, type TaskTarget } from '../supervision/tasks/review.ts';
import { realPath } from '../system/links.ts';
import { labelOf } from '../workspace/git/ref-plan.ts';
import { joinRenames } from '../workspace/snapshots/changes.ts';
import { describeWritten, type Review } from '../workspace/snapshots/review.ts';
import { localTime, print, printPatch } from './output.ts';

/* What `lea diff`, `lea apply`, `lea accept` and `lea undo` share. */

export function toOption(): Option {
  return new Option('--to <id>', 'the snapshot to go by (default: that of the last run that changed something)');
}

/** A link inside the workspace is not resolved: it may be the very thing to take back. */
export function workspacePaths({ cwd }: Caller, { place: { workspace } }: SandboxTarget, given: string[]): string[] {
  return given.map((text) => {
    const typed = resolve(isWithin(cwd, workspace) ? cwd : workspace, text);
    const path = isWithin(typed, workspace) ? typed : join(realPath(dirname(typed)), basename(typed));
    if (isWithin(path, workspace)) return relative(workspace, path);
    throw new LeaError(`${text} is outside the workspace.`, `Give a path in ${workspace}.`, 'usage');
  });
}

export function snapshotName({ snapshot }: Review): string {
  return `snapshot ${snapshot.id} (before ${snapshot.program}, ${localTime(snapshot.taken)})`;
}

export function changeLine(verb: string, { path, kind, risks, renamedFrom }: FileChange): string {
  const name = plainText(verb === 'renamed' ? `${renamedFrom} -> ${path}` : path) + (kind === 'directory' ? '/' : '');
  const reasons = risks.map(({ what, why }) => `\n          risky: ${plainText(`${what}: ${why}`)}`);
  return `${verb.padEnd(9)} ${name}${reasons.join('')}`;
}

export function printChanges(all: FileChange[]): void {
  const changes = joinRenames(all);
  const lineOf = (change: FileChange) =>
    changeLine(change.renamedFrom === undefined ? change.status : 'renamed', change);
  for (const change of changes) print(lineOf(change));
  for (const change of changes) {
    if (!change.patch || (change.kind === 'directory' && change.status !== 'modified')) continue;
    if (changes.length > 1) print(`\n${lineOf(change)}`);
    printPatch(change.patch);
  }
}

export function noteLeftOut({ report }: Caller, target: TaskTarget, leftOut: PathAndReason[]): void {
  for (const why of new Set(leftOut.map((one) => one.why))) {
    report.warn(
      `stays in the task, since ${why}: ${some(leftOut.filter((one) => one.why === why).map(({ path }) => path))}`,
    );
  }
  if (leftOut.length > 0) report.note(howToFetch(target));
}

export function printWaiting(waiting: (Omit<WaitingSummary, 'patch'> & { patch: string | undefined })[]): void {
  for (const { path, status, places, patch } of waiting) {
    const commits = places.filter((place) => place !== FILE);
    print(`held      ${plainText(`${path} (${status}${commits.length > 0 ? `; in ${places.join(', ')}` : ''})`)}`);
    if (!patch) continue;
    printPatch(patch);
    print('');
  }
}

/** What lies beyond the changes shown: in earlier runs, outside the snapshot, or out of any run's reach. */
export function noteRest({ report }: Caller, review: Review): void {
  const { uncovered, unwritable, earlier, refsLeft } = review;
  const gone = uncovered.filter((one) => one.gone && one.movedTo === undefined).map(({ path }) => path);
  const moved = uncovered.flatMap(({ path, movedTo }) => (movedTo === undefined ? [] : `${path} -> ${movedTo}`));
  const there = uncovered.filter((one) => !one.gone && !one.written).map(({ path, why }) => `${path} (${why})`);
  const written = describeWritten(review);
  if (gone.length > 0) report.warn(`gone, and not in the snapshot: ${some(gone)}`);
  if (moved.length > 0) report.note(`moved, and not in the snapshot: ${some(moved)}`);
  if (written.length > 0)
    report.warn(
      `changed, and no undo takes it back: ${written.join(', ')}. To be rid of that, delete each whole, and install or build again`,
    );
  if (there.length > 0) report.note(`not covered: ${some(there)}`);
  if (unwritable.length > 0) report.note(`changed, but by no run, so left alone: ${some(unwritable)}`);
  const refs = refsLeft.map(({ name, was }) => `${labelOf(name)} (${was ? `was at ${was.slice(0, 12)}` : 'new'})`);
  if (refs.length > 0) report.warn(`changed, and no undo takes it back, since other checkouts share it: ${some(refs)}`);
  const first = earlier.at(-1);
  const runs = earlier.length === 1 ? 'an earlier run has' : `${earlier.length} earlier runs have`;
  if (first) report.note(`${runs} changes too; to include them, add: --to ${first.id}`);
}
