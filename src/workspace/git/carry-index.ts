import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeAtomic } from '../../system/files.ts';
import { decodePath } from './encoding.ts';
import { GitFiles } from './files.ts';
import { type Entry, formatEntries, modifiedAt } from './index-entries.ts';
import { byPath, clashesIn, isSame, nextBase, type Paths, planIndex, withChanges } from './index-merge.ts';
import { type IndexRead, readEntries } from './index-reader.ts';
import { GITLINK } from './ledger.ts';
import { isId } from './ref-files.ts';
import { type Checkout, keyOf } from './repository.ts';
import type { Round } from './round.ts';
import type { Sides } from './sides.ts';
import { contentOf } from './trees.ts';
import { namePaths, THE_INDEX, withhold } from './waiting.ts';

const MODES = ['100644', '100755', '120000', GITLINK];
const SPARSE_DIRECTORY = '40000';
const MAX_SPARSE_DIRECTORIES = 5000;

/** Carries the entries that changed, path by path. The sandbox's file itself never leaves it. */
export async function carryIndex(round: Round, checkout: Checkout): Promise<void> {
  const [hostFiles, ownFiles] = [round.host.at(checkout.entry), round.own.at(checkout.entry)];
  const [hostRead, ownRead] = [readEntries(hostFiles, round.idBytes), readEntries(ownFiles, round.idBytes)];
  let host = await expanded(round, hostRead, false);
  let own = await expanded(round, ownRead, true);
  const stored = readIndexBase(round, checkout.entry);
  // With no base, or no index inside, every difference counts as the user's.
  const base = (ownRead && stored) || own;
  const { outward, inward } = planIndex(base, host, own);

  const allowed = await admitted(round, checkout, outward, host);
  for (const path of allowed.size > 0 ? clashesIn(withChanges(host, allowed)) : []) allowed.delete(path);
  if (allowed.size > 0) host = replace(round, hostFiles, hostRead, host, allowed);
  if (inward.size > 0 && round.canBringIn) {
    for (const path of clashesIn(withChanges(own, inward)))
      if (!inward.has(path)) inward.set(path, host.get(path) ?? []);
    own = replace(round, ownFiles, ownRead, own, inward, ownRead ? undefined : hostRead?.modified);
  }
  const next = nextBase(base, host, own) ?? (stored?.size === base.size ? undefined : base);
  if (next) writeIndexBase(round, checkout.entry, [...next.values()].flat());
}

export function writeIndexBase({ state, idBytes }: Sides, entry: string, entries: Entry[]): void {
  writeAtomic(join(state, baseName(entry)), formatEntries(entries, idBytes));
}

export function forgetIndexBase({ state }: Sides, entry: string): void {
  rmSync(join(state, baseName(entry)), { force: true });
}

function readIndexBase({ state, idBytes }: Sides, entry: string): Paths | undefined {
  try {
    const read = readEntries(new GitFiles(state), idBytes, baseName(entry));
    return read && byPath(read.entries);
  } catch {
    return undefined;
  }
}

function baseName(entry: string): string {
  return `index-${keyOf(entry)}`;
}

/**
 * The file keeps its old time. git trusts what an entry says of a file only if that is older than the index, so it
 * compares the content for each new entry, and a forged one hides no change.
 */
function replace(
  round: Round,
  files: GitFiles,
  read: IndexRead | undefined,
  paths: Paths,
  changes: Paths,
  copiedAt?: number,
): Paths {
  const modified = copiedAt ?? read?.modified ?? 1;
  const doubted = (entry: Entry) => (copiedAt || modifiedAt(entry) >= modified ? entry : { ...entry, stat: undefined });
  const result = withChanges(paths, new Map([...changes].map(([path, entries]) => [path, entries.map(doubted)])));
  const isUnchanged = () => files.stamp('index') === (read?.stamp ?? '');
  if (files.swap('index', formatEntries([...result.values()].flat(), round.idBytes), { isUnchanged, modified }))
    return result;
  round.retry();
  return paths;
}

/** A sparse index names whole directories. */
async function expanded(round: Round, read: IndexRead | undefined, isOwn: boolean): Promise<Paths> {
  const entries = read?.entries ?? [];
  const directories = entries.filter(({ mode }) => mode === SPARSE_DIRECTORY);
  if (directories.length === 0) return byPath(entries);
  if (directories.length > MAX_SPARSE_DIRECTORIES) throw new Error('the index has too many sparse directories');
  if (isOwn)
    await round.objects.bringOut(
      directories.map(({ id }) => id),
      async () => {},
    );
  const parts = [entries.filter(({ mode }) => mode !== SPARSE_DIRECTORY)];
  for (const { id, path } of directories) {
    const files = await contentOf(round.objects, id);
    parts.push(files.map((file) => ({ ...file, path: path + file.path, stage: 0, isSkipped: true })));
  }
  return byPath(parts.flat());
}

/** Those of the sandbox's changes that may come out, as they may. */
async function admitted(round: Round, checkout: Checkout, outward: Paths, host: Paths): Promise<Paths> {
  const workTree = new GitFiles(checkout.root);
  const changes: Paths = new Map();
  for (const [path, entries] of outward) {
    // Either flag would keep a changed file out of the user's `git status`.
    const isSkipped = entries.some((entry) => entry.isSkipped) && !workTree.kind(decodePath(path));
    const plain = entries.map((entry) => ({ ...entry, isAssumed: false, isSkipped }));
    if (!isSame(plain, host.get(path))) changes.set(path, plain);
  }
  const entries = [...changes.values()].flat();
  if (entries.length === 0) return changes;

  const isWellFormed = ({ mode, id, path }: Entry) => {
    const stages =
      changes
        .get(path)
        ?.map(({ stage }) => stage)
        .join('') ?? '';
    return MODES.includes(mode) && isId(id) && /^(0|1?2?3?)$/.test(stages);
  };
  const names = await namesThatGitTakes(round, entries.filter(isWellFormed));
  const needsBlob = (entry: Entry) =>
    entry.mode !== GITLINK && !entry.isIntended && !(round.isPartial && entry.isSkipped);
  const blobs = await round.objects.bringOutBlobs(entries.filter(needsBlob).map(({ id }) => id));
  const bad = entries.filter(
    (entry) =>
      !isWellFormed(entry) || !names.has(`${entry.stage}${entry.path}`) || (needsBlob(entry) && !blobs.has(entry.id)),
  );
  for (const { path } of bad) changes.delete(path);
  const named = (some: { path: string }[]) =>
    namePaths(
      round.options.workspace,
      some.map(({ path }) => `${checkout.root}/${decodePath(path)}`),
    );
  if (bad.length > 0) round.say(`The sandbox's index entry for ${named(bad)} is not valid, and stays there.`);

  const sound = [...changes.values()].flat().map((entry) => ({ ...entry, before: host.get(entry.path)?.[0]?.id }));
  const objections = await round.gate.objections(checkout, sound);
  for (const { path } of objections) changes.delete(path);
  const hidden = objections.filter(({ isHidden }) => isHidden);
  if (hidden.length > 0)
    round.say(`A run added ${named(hidden)} to git. That is hidden, so your index does not get it.`);
  withhold(
    round,
    THE_INDEX,
    objections.filter(({ isHidden }) => !isHidden),
  );
  return changes;
}

/** git knows best which paths are unsafe, such as each spelling of `.git`. It leaves those out of a trial index. */
async function namesThatGitTakes({ objects, idBytes }: Round, entries: Entry[]): Promise<Set<string>> {
  const input = Buffer.from(
    entries.map(({ mode, id, stage, path }) => `${mode} ${id} ${stage}\t${path}\0`).join(''),
    'latin1',
  );
  const path = objects.scratch('view/trial');
  rmSync(path, { force: true });
  await objects.read(['update-index', '-z', '--index-info'], { input, env: { GIT_INDEX_FILE: path } });
  const taken = readEntries(new GitFiles(objects.scratch('view')), idBytes, 'trial')?.entries ?? [];
  return new Set(taken.map(({ stage, path }) => `${stage}${path}`));
}
