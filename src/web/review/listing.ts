import { LeaError } from '../../errors.ts';
import type { FileChange, PathAndReason } from '../../protocol/task-status.ts';
import { sandboxId } from '../../sandbox/identity.ts';
import type { Caller, SandboxTarget } from '../../sandbox/target.ts';
import { listWaiting, summaryOf, type Waiting } from '../../supervision/accept.ts';
import { warnIfUnfinished } from '../../supervision/tasks/applies.ts';
import {
  asShown,
  changesOf,
  editsAcross,
  leftOutOf,
  type TaskTarget,
  withWork,
  workOf,
} from '../../supervision/tasks/review.ts';
import { hasRunSnapshot, listSnapshots, reviewOneRun } from '../../supervision/undo/undo.ts';
import { digest } from '../../system/digest.ts';
import { parentOf } from '../../system/names.ts';
import { withReporter } from '../../system/reporter.ts';
import { patchBetween } from '../../workspace/held/patch.ts';
import { joinRenames } from '../../workspace/snapshots/changes.ts';
import { contentOf, type Difference, type Item } from '../../workspace/snapshots/compare.ts';
import type { Objects } from '../../workspace/snapshots/objects.ts';
import { MAX_PATCH_BYTES, patchOf } from '../../workspace/snapshots/patches.ts';
import { describeWritten, type Review } from '../../workspace/snapshots/review.ts';
import type { Edit } from '../../workspace/tasks/trees.ts';
import { targetOf, taskOf, tasksIn } from './targets.ts';
import type { ListedFile, Listing, Section, Subject } from './types.ts';

/** In a patch's header, which is not shown. A file's own name could pass for lines of the patch. */
const NAMELESS = 'file';

export interface ShownFile {
  listed: ListedFile;
  /** Differs if its patch does. */
  version: unknown;
  patch(): string;
  held?: Waiting;
}

/** A listing, with the versions that it stands for. */
export interface Shown {
  listing: Listing;
  target: SandboxTarget | TaskTarget;
  /** The workspace's own sandbox, whose held files these are. */
  home: SandboxTarget;
  files: ShownFile[];
  /** What can be applied. */
  edits?: Edit[] | undefined;
}

type Found = Pick<Shown, 'files' | 'edits'> &
  Pick<Listing, 'sections'> &
  Partial<Pick<Listing, 'runs' | 'run' | 'until' | 'against'>>;

/** It notes nothing as shown, so that `lea apply` still goes by what `lea diff` showed. */
export async function list(caller: Caller, { sandbox, run, against }: Subject): Promise<Shown> {
  const target = targetOf(caller, sandbox);
  const { workspace, task } = target.place;
  const home = targetOf(caller, sandboxId(workspace));
  const found = await ('task' in target ? ofTask(caller, target, against) : ofRun(target, run));
  const held = found.against ? [] : await listWaiting(caller, home, []);
  const files = [...found.files, ...held.map(heldFile)];
  const versions = files.map(({ listed, version }) => [listed, version]);
  const listing: Listing = {
    id: digest(JSON.stringify([sandbox, found.run?.id, found.against, versions])),
    workspace,
    home: home.files.id,
    task,
    against: found.against,
    tasks: tasksIn(caller, workspace),
    runs: found.runs ?? [],
    run: found.run,
    until: found.until,
    files: files.map(({ listed }) => listed),
    sections: found.sections.filter(({ lines }) => lines.length > 0),
  };
  return { listing, target, home, files, edits: found.edits };
}

function ofTask(caller: Caller, { task }: TaskTarget, against: string | undefined): Promise<Found> {
  const other = against === undefined ? undefined : taskOf(caller, against).task;
  if (other && other.store.workspace !== task.store.workspace) {
    throw new LeaError(`${task.name} and ${other.name} are tasks of different workspaces.`, 'Choose two of one.');
  }
  const lines: string[] = [];
  const hearing = withReporter(caller, { note() {}, warn: (text) => void lines.push(text) });
  return withWork(hearing, task, async (work) => {
    warnIfUnfinished(hearing, work);
    const edits = other ? editsAcross(await workOf(hearing, other), work) : work.edits;
    return {
      files: filesOf(work.objects, changesOf(work, edits, false), asShown(edits)),
      edits: other ? undefined : edits,
      against: other?.name,
      sections: [
        { title: 'Warnings', isWarning: true, lines },
        reasoned('Stays in the task', await leftOutOf(hearing, work)),
      ],
    };
  });
}

async function ofRun(target: SandboxTarget, run: string | undefined): Promise<Found> {
  if (run === undefined && !hasRunSnapshot(target)) return { files: [], sections: [] };
  const runs = await listSnapshots(target);
  if (run !== undefined && !runs.some(({ id }) => id.startsWith(run))) {
    const fix = "An agent's run takes one, and so does: lea run --snapshot COMMAND\nOnly the latest are kept.";
    throw new LeaError(`The run ${run} has no snapshot, so lea cannot show its changes.`, fix);
  }
  const { review, differences, objects, until } = await reviewOneRun(target, run);
  const parents = new Set(review.changes.map(({ path }) => parentOf(path)));
  // The tree shows a directory by what is in it.
  const changes = review.changes.filter(
    ({ kind, status, path, risks }) =>
      kind !== 'directory' || status === 'modified' || risks.length > 0 || !parents.has(path),
  );
  const refs = { title: 'git', isWarning: false, lines: review.refsChanged ? ['Its refs have changed too.'] : [] };
  return {
    files: filesOf(objects, changes, differences),
    runs,
    run: review.snapshot,
    until,
    sections: [refs, ...beyond(review)],
  };
}

/** What lies outside the snapshot, or out of any run's reach. */
export function beyond(review: Review): Section[] {
  const { uncovered, unwritable } = review;
  const gone = uncovered
    .filter((one) => one.gone)
    .map(({ path, movedTo }) => (movedTo ? `${path} -> ${movedTo}` : path));
  return [
    { title: 'Gone or moved, and not in the snapshot', isWarning: true, lines: gone },
    {
      title: 'Changed, and no undo takes it back',
      isWarning: true,
      lines: describeWritten(review),
    },
    reasoned(
      'Not covered',
      uncovered.filter((one) => !one.gone && !one.written),
      false,
    ),
    { title: 'Changed, but by no run', isWarning: false, lines: unwritable },
  ];
}

export function reasoned(title: string, all: PathAndReason[], isWarning = true): Section {
  return { title, isWarning, lines: all.map(({ path, why }) => `${path}: ${why}`) };
}

function filesOf(objects: Objects, changes: FileChange[], differences: Difference[]): ShownFile[] {
  const byPath = new Map(differences.map((one) => [one.path || '.', one]));
  const versionOf = (item: Item | undefined) => [item?.kind, item && 'mode' in item && item.mode, contentOf(item)];
  return joinRenames(changes).map((listed) => {
    const { before } = byPath.get(listed.renamedFrom ?? listed.path) ?? {};
    const { after } = byPath.get(listed.path) ?? {};
    const patch = () => patchOf(objects, { path: NAMELESS, before, after }, MAX_PATCH_BYTES);
    return { listed, version: [before, after].map(versionOf), patch };
  });
}

function heldFile(held: Waiting): ShownFile {
  const { path, status, places } = summaryOf(held);
  return {
    listed: { path, status, kind: 'file', risks: [], heldIn: places },
    version: [held.before, held.after].map((item) => item && [item.kind, digest(item.content)]),
    patch: () => patchBetween(NAMELESS, held.before, held.after),
    held,
  };
}
