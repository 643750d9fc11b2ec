import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { deflateSync } from 'node:zlib';
import { LeaError } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { writeAtomic } from '../../system/files.ts';
import { childOf } from '../../system/names.ts';
import { decodePath } from '../git/encoding.ts';
import { GitFiles } from '../git/files.ts';
import { asLines, type Git, GitFailed, type GitProgram, linesOf } from '../git/host-git.ts';
import { repositoryOver } from '../git/quarantine.ts';
import { keyOf, lfsBeside } from '../git/repository.ts';
import { changesIn, contentOf } from '../git/trees.ts';
import { removeCopy } from './copy.ts';
import type { Outset, RepositoryOutset } from './outset.ts';
import { linkOrCopy, pinnedAt } from './repositories.ts';
import type { Origin, Task } from './store.ts';
import type { Withheld } from './withheld.ts';

/* What another machine gets in place of the borrowed objects: those that the task began with, and no hidden file's. */

const MAX_POINTER_BYTES = 1024;
const EMPTY_BLOBS = [
  'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391',
  '473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813',
];

interface Job {
  task: Task;
  withheld: Withheld;
  host: GitProgram;
  directory: string;
}

/** Gives a directory that never changes, and that tasks which began alike share. The caller holds the tasks' lock. */
export async function outgoingObjects(
  task: Task,
  { origin, outset, hide }: { origin: Origin; outset: Outset; hide: string[] },
  withheld: Withheld,
  host: GitProgram,
): Promise<string> {
  const name = keyOf(JSON.stringify([outset, origin.hide, hide, withheld.files]));
  const directory = join(task.store.outgoing, name);
  writeAtomic(task.outgoing, name);
  if (existsSync(directory)) return directory;
  const draft = `${directory}.draft`;
  removeCopy(draft);
  mkdirSync(draft, { recursive: true, mode: 0o700 });
  try {
    for (const repository of outset.repositories) await fill({ task, withheld, host, directory: draft }, repository);
    renameSync(draft, directory);
    return directory;
  } catch (error) {
    if (!(error instanceof GitFailed)) throw error;
    throw new LeaError(
      `lea cannot look through the history of ${task.store.workspace} for hidden files: ${plainText(error.message)}.`,
      'Check it with git fsck and start a new task, or start one from a shallow clone.',
    );
  } finally {
    removeCopy(draft);
  }
}

async function fill({ task, withheld, host, directory }: Job, repository: RepositoryOutset): Promise<void> {
  const sources = repository.objects.map((path) => pinnedAt(task.store.borrowed, path));
  const targets = repository.objects.map((path) => pinnedAt(directory, path));
  for (const path of targets) mkdirSync(join(path, 'pack'), { recursive: true });
  const [target = directory] = targets;
  const scratch = join(directory, 'scratch');
  const git = repositoryOver(host, scratch, { ...repository, objects: sources });

  const staged = repository.checkouts.flatMap(({ index }) => index.filter(({ mode }) => mode !== '160000'));
  const tips = await present(git, [...repository.ids, ...staged.map(({ id }) => id)]);
  const input = asLines(tips.map(({ id }) => id));
  const [listing, hidden] = await Promise.all([
    git(['rev-list', '--objects', '--no-object-names', '--missing=allow-any', '--stdin'], { input }),
    hiddenBlobs(git, repository, task.store.workspace, withheld),
  ]);
  const reached = linesOf(listing);
  const sent = reached.filter((id) => !hidden.has(id));
  // Given a list, git stores no object as a difference from one that is not on it.
  const pack = ['pack-objects', '--quiet', '--delta-base-offset', join(target, 'pack/pack')];
  const packs = sent.length > 0 ? linesOf(await git(pack, { input: asLines(sent) })) : [];
  for (const name of repository.isPartial ? packs : []) writeFileSync(join(target, `pack/pack-${name}.promisor`), '');
  for (const id of reached.filter((one) => hidden.has(one))) writeStandIn(target, id);

  const stores = sources.map((path) => new GitFiles(lfsBeside(path))).filter(({ path }) => existsSync(path));
  for (const name of stores.length > 0 ? await lfsObjects(git, sent) : []) {
    const path = `${name.slice(0, 2)}/${name.slice(2, 4)}/${name}`;
    const [store, to] = [stores.find((one) => one.kind(path) === 'file'), join(lfsBeside(target), path)];
    if (store && !existsSync(to)) linkOrCopy(store, path, to);
  }
  removeCopy(scratch);
}

/** Those that were ever at a hidden path, but for what the task began with under a name that is not hidden. */
async function hiddenBlobs(git: Git, repository: RepositoryOutset, workspace: string, withheld: Withheld) {
  const { checkouts, ids } = repository;
  const places = checkouts.length > 0 ? checkouts.map(({ root }) => relative(workspace, root)) : [''];
  const verdicts = new Map<string, boolean>();
  const isHidden = ({ path }: { path: string }) => {
    const verdict = verdicts.get(path) ?? places.some((place) => withheld.inHistory(childOf(place, decodePath(path))));
    verdicts.set(path, verdict);
    return verdict;
  };
  const objects = { read: git };
  const tips = await present(
    git,
    ids.map((id) => `${id}^{}`),
  );
  const ofType = (wanted: string) => tips.flatMap(({ id, type }) => (type === wanted ? id : []));
  const contentsOf = async (trees: string[]) => {
    const contents = [];
    for (const tree of new Set(trees)) contents.push(await contentOf(objects, tree));
    return contents.flat();
  };
  const current = [
    ...checkouts.flatMap(({ index }) => index),
    ...(await contentsOf(checkouts.flatMap(({ head }) => head ?? []))),
  ];
  // rev-list would give each blob with only one of its paths.
  const past = [...(await changesIn(objects, asLines(ofType('commit')))), ...(await contentsOf(ofType('tree')))];
  const shown = new Set([...EMPTY_BLOBS, ...current.flatMap((blob) => (isHidden(blob) ? [] : blob.id))]);
  const secrets = [...current, ...past].filter((blob) => blob.mode.startsWith('100') && isHidden(blob));
  return new Set(secrets.map(({ id }) => id).filter((id) => !shown.has(id)));
}

async function present(git: Git, names: string[]): Promise<{ id: string; type: string; size: number }[]> {
  const lines = linesOf(await git(['cat-file', '--batch-check', '--buffer'], { input: asLines([...new Set(names)]) }));
  return lines
    .map((line) => line.split(' '))
    .flatMap(([id = '', type = '', size]) => (size ? { id, type, size: Number(size) } : []));
}

async function lfsObjects(git: Git, ids: string[]): Promise<Set<string>> {
  const small = (await present(git, ids)).filter(({ type, size }) => type === 'blob' && size <= MAX_POINTER_BYTES);
  const text = await git(['cat-file', '--batch', '--buffer'], { input: asLines(small.map(({ id }) => id)) });
  return new Set(text.toString('latin1').match(/(?<=^oid sha256:)[0-9a-f]{64}$/gm));
}

/**
 * A note under the id of the content. Were the blob missing, `git log -p`, `git gc` and a checkout would fail, and git
 * does not check a blob's id in those. It cannot come back as that blob, since what comes out has its id worked out anew.
 */
function writeStandIn(objects: string, id: string): void {
  const note = asLines([
    `lea: the content of this hidden file (${id}) has stayed on the user's machine.`,
    'git may show it as changed. Do not commit it. To leave this commit: git checkout --force',
  ]);
  const path = join(objects, id.slice(0, 2), id.slice(2));
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, deflateSync(`blob ${note.length}\0${note}`));
}
