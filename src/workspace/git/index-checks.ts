import { rmSync } from 'node:fs';
import { decodePath } from './encoding.ts';
import { GitFiles } from './files.ts';
import type { Entry } from './index-entries.ts';
import { isSame, type Paths } from './index-merge.ts';
import { readEntries } from './index-reader.ts';
import { GITLINK } from './ledger.ts';
import { isId } from './ref-files.ts';
import type { Checkout } from './repository.ts';
import type { Round } from './round.ts';
import { namePaths, THE_INDEX, withhold } from './waiting.ts';

const MODES = ['100644', '100755', '120000', GITLINK];

/** Those of the sandbox's changes that may come out, as they may. */
export async function admitted(round: Round, checkout: Checkout, outward: Paths, host: Paths): Promise<Paths> {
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
  const needsBlob = (entry: Entry) => entry.mode !== GITLINK && !(round.isPartial && entry.isSkipped);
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
  const taken = readEntries(new GitFiles(objects.scratch('view')), idBytes, 'trial')?.table.entries ?? [];
  return new Set(taken.map(({ stage, path }) => `${stage}${path}`));
}
