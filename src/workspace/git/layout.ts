import { basename, dirname, join, relative, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { parseSettings } from './config-text.ts';
import { GitFiles } from './files.ts';
import { readIndex } from './index-file.ts';
import { modulesIn } from './modules.ts';
import { type Checkout, type Layout, lfsBeside, type Repository } from './repository.ts';
import { follow, gitDirectoryAt, kindOf, readText } from './worktree.ts';

export { hookDirectories, privateMounts, readOnlyMounts } from './mounts.ts';
export { type Layout, layoutSchema } from './repository.ts';

const NOT_ALLOWED = 'it leads outside the workspace, to a place that was not there at the first launch';
const NOT_NAMED = 'the repository that it leads to does not name it in turn';
/** As deep as git follows them. */
const MAX_ALTERNATES_DEPTH = 6;

/** What one `.git` or bare repository says of itself. */
interface Claim {
  path: string;
  common: string;
  checkout?: Checkout;
  /** As with `--separate-git-dir`, where git writes no way back. */
  isOneWay?: boolean;
}

/** Sorts out the `.git` entries and bare repositories that were `found`. Any of them may have been written by a run. */
export function findRepositories(workspace: string, found: string[], allowed: string[] | 'any'): Layout {
  const layout: Layout = { workspace, repositories: [], gitfiles: [], links: [], outside: [], refused: [], shared: [] };
  const claims: Claim[] = [];
  for (const path of [...new Set(found)].sort((a, b) => a.length - b.length || (a < b ? -1 : 1))) {
    const claim = kindOf(path) === 'directory' ? directoryClaim(path, claims) : pointerClaim(path, workspace);
    if (typeof claim === 'string') layout.refused.push({ path, why: claim });
    else if (claim) claims.push(claim);
    else layout.shared.push(path);
  }

  const repositories = new Map<string, Repository>();
  const repositoryAt = (common: string) => {
    const repository = repositories.get(common) ?? {
      common,
      checkouts: [],
      objects: [],
      withLfs: [],
      withAlternates: [],
    };
    repositories.set(common, repository);
    return repository;
  };
  for (const { path, common, checkout, isOneWay } of claims.sort(
    (a, b) => Number(!!a.isOneWay) - Number(!!b.isOneWay),
  )) {
    const isOutside = !isWithin(common, workspace);
    const known = repositories.get(common);
    const isTaken = known?.checkouts.some(({ entry }) => entry === checkout?.entry) || (known && isOneWay && isOutside);
    const isAllowed =
      allowed === 'any' || allowed.some((place) => (isOneWay ? place === common : isWithin(common, place)));
    if (isOutside && !isAllowed) layout.refused.push({ path, why: NOT_ALLOWED });
    else if (isTaken) layout.refused.push({ path, why: NOT_NAMED });
    else {
      repositoryAt(common).checkouts.push(...(checkout ? [checkout] : []));
      if (path !== common) (kindOf(path) === 'file' ? layout.gitfiles : layout.links).push(path);
    }
  }
  // A submodule that is not checked out keeps its repository, and a run may check it out again.
  for (const { common, checkouts } of repositories.values()) {
    for (const { entry } of checkouts) {
      const modules = modulesIn(new GitFiles(common), entry).map((path) => join(common, path));
      for (const path of modules.filter(isRepository)) repositoryAt(path);
    }
  }

  layout.repositories = [...repositories.values()];
  const commons = [...repositories.keys()];
  const mayBorrow = (path: string) =>
    commons.includes(dirname(path)) || (!isWithin(path, workspace) && (allowed === 'any' || allowed.includes(path)));
  for (const repository of layout.repositories)
    addObjects(repository, join(repository.common, 'objects'), 0, mayBorrow, layout);
  layout.shared = layout.shared.filter((path) => !commons.some((common) => isWithin(path, common)));
  const used = [...new Set(layout.repositories.flatMap(({ common, objects }) => [common, ...objects]))];
  layout.outside = used
    .filter((path) => !isWithin(path, workspace) && !commons.some((top) => top !== path && isWithin(path, top)))
    .sort();
  return layout;
}

function directoryClaim(path: string, outer: Claim[]): Claim | undefined {
  if (!isRepository(path)) return undefined;
  if (basename(path) === '.git') {
    return isBare(path) ? { path, common: path } : { path, common: path, checkout: { entry: '', root: dirname(path) } };
  }
  // A tracked one is the project's own files, such as a test's fixture, which checkouts must be able to write.
  const isTracked = outer.some(
    ({ common, checkout }) =>
      checkout &&
      isWithin(path, checkout.root) &&
      readIndex(join(common, checkout.entry))?.has(relative(checkout.root, join(path, 'HEAD'))),
  );
  return isTracked ? undefined : { path, common: path };
}

function pointerClaim(path: string, workspace: string): Claim | string {
  const root = dirname(path);
  const target = kindOf(path) === 'file' ? gitDirectoryAt(root) : follow(root, '.git');
  if (target === undefined) return 'it leads to no repository';
  if (basename(dirname(target)) === 'worktrees' && kindOf(join(target, 'commondir'))) {
    const common = dirname(dirname(target));
    const back = readText(join(target, 'gitdir'));
    // No link is followed on the way back, since a run could have planted it.
    if (back === undefined || resolve(target, back) !== path || !isRepository(common)) return NOT_NAMED;
    return { path, common, checkout: { entry: relative(common, target), root } };
  }
  if (!isRepository(target)) return 'it leads to no repository';
  const claim = { path, common: target, checkout: { entry: '', root } };
  const back = settingOf(target, 'core.worktree');
  if (back !== undefined) return resolve(target, back) === root ? claim : NOT_NAMED;
  if (isBare(target)) return isWithin(target, workspace) ? { path, common: target } : NOT_NAMED;
  return basename(target) === '.git' ? NOT_NAMED : { ...claim, isOneWay: true };
}

function addObjects(
  repository: Repository,
  objects: string,
  depth: number,
  mayBorrow: (path: string) => boolean,
  layout: Layout,
): void {
  if (repository.objects.includes(objects) || depth > MAX_ALTERNATES_DEPTH) return;
  repository.objects.push(objects);
  if (isPlainDirectory(lfsBeside(objects))) repository.withLfs.push(objects);
  const path = join(objects, 'info/alternates');
  const list = isPlainDirectory(dirname(path)) ? (readText(path) ?? '') : '';
  const lines = list.split('\n').filter((line) => /^[^#]/.test(line));
  if (lines.length > 0) repository.withAlternates.push(objects);
  for (const line of lines) {
    const next = follow(objects, line);
    if (next === undefined || basename(next) !== 'objects' || !isPlainDirectory(next)) {
      layout.refused.push({ path, why: 'it names something other than a directory of objects' });
    } else if (mayBorrow(next)) addObjects(repository, next, depth + 1, mayBorrow, layout);
    else layout.refused.push({ path, why: NOT_ALLOWED });
  }
}

/** With a `commondir`, git would use another directory than the one that was checked. */
function isRepository(path: string): boolean {
  const kinds = ['HEAD', 'objects', 'refs', 'commondir'].map((name) => kindOf(join(path, name)));
  return kinds.join() === 'file,directory,directory,' && isPlainDirectory(path);
}

function isPlainDirectory(path: string): boolean {
  return kindOf(path) === 'directory' && follow('/', path) === path;
}

function isBare(directory: string): boolean {
  return settingOf(directory, 'core.bare') === 'true';
}

function settingOf(directory: string, key: string): string | undefined {
  const texts = ['config', 'config.worktree'].map((name) => readText(join(directory, name)) ?? '');
  return parseSettings(texts.join('\n')).get(key)?.at(-1);
}
