import { relative } from 'node:path';
import { LeaError, messageOf } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import type { BranchResult } from '../../protocol/task-status.ts';
import { childOf } from '../../system/names.ts';
import { decodePath } from '../git/encoding.ts';
import { Gate } from '../git/gate.ts';
import { linesOf } from '../git/host-git.ts';
import { isBlob } from '../git/lookup.ts';
import { Objects } from '../git/objects.ts';
import { headOf, isId, isRefName, readAllRefs, resolved, targetOf } from '../git/ref-files.ts';
import type { CarrierOptions, Sides } from '../git/sides.ts';
import { contentOf } from '../git/trees.ts';
import { MAX_TEXT_BYTES } from '../snapshots/text.ts';
import type { Work } from './progress.ts';
import { sidesFor } from './repositories.ts';
import { type Edit, isProgram } from './trees.ts';

const MOST_LISTED = 100;

/**
 * Gives a branch to each of the user's repositories in which the task's HEAD is at new commits. They come out as a
 * sandbox's do. `kept` is the part of its work that they hold.
 */
export async function makeBranches(work: Work, name: string, options: CarrierOptions, say: (text: string) => void) {
  const { task, origin, progress } = work;
  const ref = `refs/heads/${name}`;
  if (!isRefName(ref) || /^(-|HEAD$|@$)/.test(name)) {
    throw new LeaError(`"${plainText(name)}" cannot be the name of a branch.`, 'Give one like fix/login.', 'usage');
  }
  const moves = sidesFor(task, origin.layout, options).flatMap((sides) => {
    const { common, checkouts } = sides.repository;
    const [checkout] = checkouts;
    const own = checkout && readAllRefs(sides.own, [checkout.entry], false);
    const tip = own && resolved(own, own.get(headOf(checkout.entry)));
    return checkout && tip && !origin.tips[common]?.includes(tip)
      ? { sides, checkout, tip, refs: userRefs(sides) }
      : [];
  });
  for (const { refs } of moves) {
    const isOwn = progress.branches.some((branch) => branch.name === name);
    if ([...refs].some(([one, value]) => /(^|\/)HEAD$/.test(one) && targetOf(value) === ref)) {
      throw new LeaError(`You have ${name} checked out.`, 'Name another branch, or leave out --branch.');
    }
    if (refs.has(ref) && !isOwn) throw new LeaError(`There is a branch named ${name} already.`, 'Name another.');
  }

  const [repositories, kept]: [BranchResult['repositories'], Edit[]] = [[], []];
  // Submodules first, so that no branch names a commit that the user lacks.
  for (const { sides, checkout, tip, refs } of moves.reverse()) {
    const objects = new Objects(sides, [...refs.values()].filter(isId), say);
    const place = relative(options.workspace, checkout.root);
    try {
      const gate = new Gate(sides, objects, [checkout], refs);
      const [failure] = (await objects.bringOut([tip], (ids) => gate.record(ids))).values();
      if (failure) throw failure;
      const earlier = refs.get(ref);
      if (earlier && !(await objects.isAncestor(earlier, tip))) {
        throw new LeaError(`${name} has commits that the task no longer has.`, 'Name another branch.');
      }
      const listing = ['log', '--stdin', `--max-count=${MOST_LISTED}`, '--format=%h %s'];
      const lines = linesOf(await objects.read(listing, { input: await objects.beyondTips([tip]) }));
      const objections = await gate.toMove(checkout, resolved(refs, refs.get(headOf(checkout.entry))), tip);
      await sides.git()(['update-ref', '--no-deref', '-m', `lea: from the task ${task.name}`, ref, tip, earlier ?? '']);
      repositories.unshift({
        path: place,
        commits: lines.map((line) => ({ id: line.split(' ', 1).join(), subject: line.slice(line.indexOf(' ') + 1) })),
        unaccepted: objections.map(({ absolute }) => relative(options.workspace, absolute)),
      });
      const inner = origin.layout.repositories.flatMap(({ checkouts }) => checkouts.map(({ root }) => `${root}/`));
      const isHere = ({ path }: Edit) =>
        inner
          .filter((root) => `${options.workspace}/${path}`.startsWith(root))
          .sort()
          .at(-1) === `${checkout.root}/`;
      kept.push(...(await committed(work, work.edits.filter(isHere), objects, { tip, place })));
    } catch (error) {
      if (error instanceof LeaError) throw error;
      const fix = `To take its files alone: lea apply ${task.name}`;
      throw new LeaError(`The task's commits cannot become ${name}: ${plainText(messageOf(error))}.`, fix);
    } finally {
      await objects.close();
    }
  }
  const tips = moves.map(({ sides, checkout, tip }) => ({ directory: childOf(sides.host.path, checkout.entry), tip }));
  return { repositories, kept, tips };
}

function userRefs({ host, usesTables }: Sides) {
  const entries = host.kind('worktrees') === 'directory' ? host.names('worktrees') : [];
  return readAllRefs(
    host,
    entries.map((name) => `worktrees/${name}`),
    usesTables,
  );
}

/** The edits that a commit has just so. One that a filter other than LFS changes counts as missing. */
async function committed(work: Work, edits: Edit[], objects: Objects, { tip, place }: { tip: string; place: string }) {
  const blobs = new Map((await contentOf(objects, tip)).map((blob) => [childOf(place, decodePath(blob.path)), blob]));
  return edits.filter(({ path, after }) => {
    const blob = blobs.get(path);
    if (!after || !blob) return !after && !blob;
    const kind = isProgram(after) ? 'program' : after.kind;
    const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${after.content}\nsize ${after.size}\n`;
    if (isBlob({ kind, content: Buffer.from(pointer) }, blob)) return true;
    return after.size <= MAX_TEXT_BYTES && isBlob({ kind, content: work.objects.read(after.content) }, blob);
  });
}

/**
 * The task's branches, and its stash, that are at commits which the user lacks. Its HEAD is not among them: what that
 * has, its files have too.
 */
export async function strandedCommits({ task, origin }: Work, options: CarrierOptions): Promise<string[]> {
  const names: string[] = [];
  for (const { repository, own, git } of sidesFor(task, origin.layout, options)) {
    const entries = repository.checkouts.map(({ entry }) => entry);
    const refs = readAllRefs(own, entries, false);
    const known = [
      ...(origin.tips[repository.common] ?? []),
      ...entries.map((entry) => resolved(refs, refs.get(headOf(entry)))),
    ];
    for (const [name, id] of [...refs].filter(
      ([name, id]) => /^refs\/(heads\/|stash$)/.test(name) && isId(id) && !known.includes(id),
    )) {
      await git()(['cat-file', '-e', id]).catch(() => names.push(name.replace(/^refs\/(heads\/)?/, '')));
    }
  }
  return names;
}

/** Where the task has made worktrees of its own. What is in them is not among its files. */
export function ownWorktrees({ task, origin }: Work, options: CarrierOptions): string[] {
  return sidesFor(task, origin.layout, options).flatMap(({ own, repository }) => {
    const entries = (own.kind('worktrees') === 'directory' ? own.names('worktrees') : []).map(
      (name) => `worktrees/${name}`,
    );
    const isOwn = (entry: string) =>
      own.kind(`${entry}/index`) && !repository.checkouts.some((one) => one.entry === entry);
    return entries.filter(isOwn).map((entry) => own.text(`${entry}/gitdir`)?.replace(/\/\.git\n?$/, '') ?? entry);
  });
}
