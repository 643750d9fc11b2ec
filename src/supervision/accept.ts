import { join } from 'node:path';
import { isWithin } from '../policy/paths.ts';
import type { Checkout } from '../sandbox/checkout/checkout.ts';
import { shown } from '../sandbox/checkout/lines.ts';
import { readRules, writeRules } from '../sandbox/checkout/rules.ts';
import { notablePaths, storedCheckout } from '../sandbox/checkout/stored.ts';
import { currentRuns } from '../sandbox/state.ts';
import type { Caller, SandboxTarget } from '../sandbox/target.ts';
import { withLock } from '../system/lock.ts';
import type { Carrier, Waiting as WaitingCommit } from '../workspace/git/carrier.ts';
import { patchBetween } from '../workspace/held/patch.ts';
import type { HeldChange } from '../workspace/held/store.ts';
import { type Item, isSame } from '../workspace/held/trees.ts';
import type { HeldEdit } from '../workspace/tasks/held.ts';
import { audit, policyChange } from './audit/record.ts';
import { listApplied, settleApplied } from './tasks/held.ts';

export const FILE = 'the file';
const KINDS: Record<string, Item['kind']> = { '100755': 'program', '120000': 'link' };

/** One content for one held path, wherever runs have put it. */
export interface Waiting {
  /** From the workspace's root, unless it lies outside. */
  path: string;
  before: Item | undefined;
  after: Item | undefined;
  file?: HeldChange;
  /** What a task has applied. */
  applied?: HeldEdit;
  commits: WaitingCommit[];
}

export interface WaitingSummary {
  path: string;
  status: 'added' | 'modified' | 'deleted';
  /** Such as `the file`, `the index` and `branch main`. */
  places: string[];
  patch: string;
}

/** What waits in or below `paths`, or anywhere if there are none. */
export async function listWaiting(caller: Caller, target: SandboxTarget, paths: string[]): Promise<Waiting[]> {
  const applied = (await listApplied(caller, target.place.workspace, paths)).map(
    ({ edit, before, after }): Waiting => ({ path: edit.path, before, after, applied: edit, commits: [] }),
  );
  return [...(await fromRuns(target, paths)), ...applied].sort((one, other) => (one.path < other.path ? -1 : 1));
}

async function fromRuns({ files, place }: SandboxTarget, paths: string[]): Promise<Waiting[]> {
  const checkout = storedCheckout(files);
  if (!checkout) return [];
  const changes = await checkout.withStore((store) => store.compare().changes);
  const commits = (await withLock(files.gitLock, () => checkout.carrier?.waiting())) ?? [];
  const isChosen = ({ path }: { path: string }) =>
    paths.length === 0 || paths.some((chosen) => isWithin(path, join(place.workspace, chosen)));
  const all = changes
    .filter(isChosen)
    .map((file): Waiting => ({ ...file, path: shown(place.workspace, file.path), file, commits: [] }));
  for (const commit of commits.filter(isChosen)) {
    const path = shown(place.workspace, commit.path);
    const [before, after] = [commit.before, commit.after].map(
      (content) => content && { kind: KINDS[commit.mode] ?? 'file', content },
    );
    const same = all.find((one) => one.path === path && isSame(one.after, after));
    if (same) same.commits.push(commit);
    else all.push({ path, before, after, commits: [commit] });
  }
  return all;
}

export function summaryOf({ path, before, after, file, applied, commits }: Waiting): WaitingSummary {
  return {
    path,
    status: before ? (after ? 'modified' : 'deleted') : 'added',
    places: [
      ...(file ? [FILE] : []),
      ...(applied ? [`the task ${applied.task}`] : []),
      ...new Set(commits.map(({ what }) => what)),
    ],
    patch: patchBetween(path, before, after),
  };
}

/** Takes exactly what was listed, whatever runs have done since. */
export async function acceptWaiting(caller: Caller, { files, place }: SandboxTarget, waiting: Waiting[]) {
  await audit(caller.paths, policyChange('accept', 'workspace.hold', files.id));
  await settleApplied(
    caller,
    place.workspace,
    waiting.flatMap(({ applied }) => applied ?? []),
    false,
  );
  const checkout = storedCheckout(files);
  if (!checkout) return;
  const isIdle = currentRuns(files).length === 0;
  const changes = waiting.flatMap(({ file }) => file ?? []).sort((a, b) => Number(!!a.after) - Number(!!b.after));
  await checkout.withStore((store) => {
    for (const change of changes) store.accept(change);
    if (isIdle) store.removeMountPoints();
  });
  await carry(caller, files, checkout, (carrier) => carrier.accept(waiting.flatMap(({ commits }) => commits)));
}

/** Gives the sandbox the host's files, index and branches again. */
export async function discardWaiting(
  caller: Caller,
  { files, place }: SandboxTarget,
  waiting: Waiting[],
): Promise<void> {
  await settleApplied(
    caller,
    place.workspace,
    waiting.flatMap(({ applied }) => applied ?? []),
    true,
  );
  const checkout = storedCheckout(files);
  if (!checkout) return;
  await checkout.withStore((store) => {
    for (const { file } of waiting) if (file) store.discard(file);
  });
  await carry(caller, files, checkout, (carrier) => carrier.discard(waiting.flatMap(({ commits }) => commits)));
}

async function carry(
  { report }: Pick<Caller, 'report'>,
  files: SandboxTarget['files'],
  { carrier }: Checkout,
  decide: (carrier: Carrier) => void,
): Promise<void> {
  if (!carrier) return;
  const { messages } = await withLock(files.gitLock, () => {
    decide(carrier);
    return carrier.carry({ isIdle: false });
  });
  for (const message of messages) report.note(message);
}

/** The places outside the workspace where its repositories have come to keep history since the first launch. */
export function newLocations({ files }: SandboxTarget): string[] {
  const checkout = storedCheckout(files);
  const found = checkout ? checkout.layout(notablePaths(checkout), 'any').outside : [];
  return found.filter((path) => !checkout?.rules.outside?.includes(path));
}

export async function allowLocations({ paths }: Caller, { files }: SandboxTarget, locations: string[]): Promise<void> {
  await audit(paths, policyChange('accept', 'git locations', files.id));
  await withLock(files.lock, () => {
    const stored = readRules(files);
    if (stored)
      writeRules(files, { ...stored.rules, outside: [...(stored.rules.outside ?? []), ...locations] }, stored.layout);
  });
}
