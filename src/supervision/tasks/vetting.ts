import { join } from 'node:path';
import { LOCK_FAMILY } from '../../policy/locks.ts';
import { isWithin } from '../../policy/paths.ts';
import type { PathAndReason } from '../../protocol/task-status.ts';
import type { UsersCheckout } from '../../sandbox/tasks/checkout.ts';
import { childOf, decodeName, isUnder, lineage, parentOf } from '../../system/names.ts';
import { asLines, linesOf } from '../../workspace/git/host-git.ts';
import { blobIds, indexReader } from '../../workspace/git/lookup.ts';
import { type CarrierOptions, sidesOf } from '../../workspace/git/sides.ts';
import { readUserSettings } from '../../workspace/git/user-settings.ts';
import { linkTargets } from '../../workspace/held/holding.ts';
import { readTree, type Tree, unlessTooLarge } from '../../workspace/held/trees.ts';
import { statusAt } from '../../workspace/listing.ts';
import { findRenames } from '../../workspace/snapshots/renames.ts';
import { MAX_TEXT_BYTES } from '../../workspace/snapshots/text.ts';
import { Files } from '../../workspace/tasks/files.ts';
import { leadsOut } from '../../workspace/tasks/links.ts';
import { repositoriesIn, type Work } from '../../workspace/tasks/progress.ts';
import { inwardOnly } from '../../workspace/tasks/repositories.ts';
import type { Edit } from '../../workspace/tasks/trees.ts';

/* What of a task's work must not reach the checkout, and what must wait for `lea accept`. */

/** The rules by which the workspace's own sandbox holds files, with all that git's settings and held links name. */
export async function holdingRules({ task }: Work, users: UsersCheckout): Promise<CarrierOptions> {
  const { layout, found, checkout } = users;
  const { paths } = checkout;
  const options = inwardOnly(task, users.host);
  for (const repository of layout.repositories) {
    const sides = sidesOf(options, layout, repository);
    for (const one of repository.checkouts) paths.named.push(...(await readUserSettings(sides, one)).held);
  }
  const hooks = layout.repositories.map(({ common }) => join(common, 'hooks'));
  const treeAt = (path: string): Tree =>
    unlessTooLarge(() => readTree(path, (name) => paths.skips(join(path, name)))) ?? new Map();
  for (let count = -1; count !== paths.named.length; ) {
    count = paths.named.length;
    const held = [...hooks, ...paths.sort(found).held];
    const targets = linkTargets(
      held.map((path) => [path, treeAt(path)]),
      layout.workspace,
    );
    paths.named = [...new Set([...paths.named, ...held.filter((path) => !hooks.includes(path)), ...targets])];
  }
  return {
    ...options,
    isHeld: (path) => paths.holderOf(path) !== undefined || isWithin(path, join(layout.workspace, LOCK_FAMILY)),
    isHidden: (path) => paths.isHidden(path),
    leadsToHeld: (path) => paths.leadsToHeld(path),
  };
}

export function heldTest({ now }: Work, { workspace, isHeld, leadsToHeld }: CarrierOptions): (write: Edit) => boolean {
  const has = (directory: string, name: string) => {
    const path = childOf(directory, name);
    return now.has(path) || statusAt(`${workspace}/${path}`) !== undefined;
  };
  const verdicts = new Map<string, boolean>();
  // git takes such a directory for a repository, and obeys its settings.
  const isRepository = (directory: string) => {
    const verdict =
      verdicts.get(directory) ??
      (has(directory, 'HEAD') && ['objects', 'commondir'].some((name) => has(directory, name)));
    verdicts.set(directory, verdict);
    return verdict;
  };
  return ({ path, after }) => {
    const whole = `${workspace}/${path}`;
    return (
      isHeld(whole) || (after?.kind === 'link' && leadsToHeld?.(whole)) || lineage(parentOf(path)).some(isRepository)
    );
  };
}

/** The edits that stay in the task. */
export function refusals({ objects, task }: Work, users: UsersCheckout, edits: Edit[]): PathAndReason[] {
  const { workspace } = task.store;
  const files = new Files(workspace, objects);
  const versions = new Map(edits.map(({ path, after }) => [path, after]));
  const targetOf = (path: string) => {
    const isLink = () => statusAt(`${workspace}/${path}`)?.isSymbolicLink();
    const found = versions.has(path) ? versions.get(path) : isLink() && files.at(path);
    return typeof found === 'object' && found.kind === 'link' ? decodeName(objects.read(found.content)) : undefined;
  };
  const repositories = repositoriesIn(users.layout);
  const reasonFor = ({ path, after }: Edit) => {
    if (users.isHidden(path)) return 'it has the name of a hidden file';
    if (repositories.some((directory) => isUnder(path, directory))) return 'it lies in a git directory';
    const isOutward = after?.kind === 'link' && leadsOut(workspace, path, targetOf);
    return isOutward ? 'it is a link that can lead out of the workspace, or into a git directory' : undefined;
  };
  const refused: PathAndReason[] = [];
  // Without a link that is refused, another can lead elsewhere.
  for (let count = -1; count !== refused.length; ) {
    count = refused.length;
    for (const edit of edits.filter(({ path }) => versions.has(path))) {
      const why = reasonFor(edit);
      if (why && versions.delete(edit.path)) refused.push({ path: edit.path, why });
    }
  }
  return refused;
}

/**
 * The edits that do nothing but take back what the user had not committed, as `git stash` or `git clean` in a task does:
 * the deletion of an untracked file, or the return of a file to a version that git has.
 */
export async function takingBack(work: Work, { host, layout }: UsersCheckout, edits: Edit[]): Promise<PathAndReason[]> {
  const { objects, progress, task } = work;
  const isTracked = indexReader(layout.workspace);
  const exempt = new Set(
    [...progress.applies.flatMap((apply) => apply.edits), ...findRenames(objects, edits).map(({ from }) => from)].map(
      ({ path }) => path,
    ),
  );
  const isSmall = (entry: Edit['after']) => (entry?.size ?? 0) <= MAX_TEXT_BYTES;
  const suspects = edits.filter(
    ({ path, before, after }) =>
      before &&
      !exempt.has(path) &&
      isSmall(before) &&
      isSmall(after) &&
      (after || !isTracked(join(layout.workspace, path))),
  );
  const idsOf = (entry: Edit['after']) => (entry ? blobIds(objects.read(entry.content)) : []);
  const versions = suspects.map(({ path, before, after }) => ({ path, before: idsOf(before), after: idsOf(after) }));
  const input = asLines(versions.flatMap(({ before, after }) => [...before, ...after]));
  const repositories = versions.length > 0 ? layout.repositories : [];
  const known = new Set<string>();
  for (const repository of repositories) {
    const git = sidesOf(inwardOnly(task, host), layout, repository).git();
    for (const line of linesOf(await git(['cat-file', '--batch-check=%(objectname)'], { input }))) known.add(line);
  }
  const isKnown = (ids: string[]) => ids.some((id) => known.has(id));
  const isInRepository = (path: string) =>
    repositories.some(({ checkouts }) => checkouts.some(({ root }) => isWithin(join(layout.workspace, path), root)));
  const why = 'it would only take back what you had not committed; to apply it all the same, name it';
  return versions
    .filter(
      ({ path, before, after }) => isInRepository(path) && !isKnown(before) && (after.length === 0 || isKnown(after)),
    )
    .map(({ path }) => ({ path, why }));
}
