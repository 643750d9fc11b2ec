import { dirname, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { OutsideGit } from '../../config/load.ts';
import { childOf } from '../../system/names.ts';
import { COMMITS, NOTES, SEQUENCES } from '../git/carry-operations.ts';
import { parseSettings } from '../git/config-text.ts';
import { GitFiles } from '../git/files.ts';
import { asLines, type Git, type GitProgram, gitIn, linesOf } from '../git/host-git.ts';
import { replacedName } from '../git/host-refs.ts';
import { headOf, isId, type Refs, readAllRefs, resolved, targetOf } from '../git/ref-files.ts';
import type { Head } from './format.ts';
import type { Objects } from './objects.ts';
import { branchIsTaken } from './other-checkouts.ts';

/*
 * The git directory of a linked worktree or a submodule lies outside the workspace, and other checkouts share its refs.
 * So an undo puts back only what is the workspace's own: its HEAD, that branch, its index, and a merge or a rebase that
 * has stopped. Of the other refs, a snapshot knows enough to say which have changed.
 */

const OWN_FILES = ['index', ...NOTES];
/** A branch, a tag or the stash. */
export const SHARED_REF = /^refs\/(heads\/|tags\/|stash$)/;
/** In place of the id of a branch that another checkout has out. No run moves such a one. */
const ELSEWHERE = 'elsewhere';
const MAX_BYTES = 512 * 1024 ** 2;
const REASON = ['-m', 'lea undo'];

export interface RefLeft {
  name: string;
  /** Undefined for a new one. */
  was: string | undefined;
}

interface Checkout {
  common: GitFiles;
  entry: string;
  /** By branch, the entry of the other checkout that has it out. */
  taken: Map<string, string>;
  refs: Refs;
  /** By path from its entry. */
  contents: Map<string, Buffer>;
}

/** Undefined if the repository cannot be read, which is no reason to do without a snapshot of the files. */
export function storeHead(outside: OutsideGit, objects: Objects): Head | undefined {
  const read = readCheckout(outside);
  if (!read) return undefined;
  const { refs, entry, taken, contents } = read;
  const value = refs.get(headOf(entry));
  const shared = [...refs].filter(([name, id]) => SHARED_REF.test(name) && isId(id));
  const lines = shared.map(([name, id]) => `${name} ${taken.has(name) ? ELSEWHERE : id}`);
  return {
    branch: targetOf(value),
    commit: resolved(refs, value),
    files: Object.fromEntries([...contents].map(([path, bytes]) => [path, objects.put(bytes)])),
    refs: objects.put(Buffer.from(asLines(lines.sort()))),
  };
}

export function objectsOf(head: Head | undefined): string[] {
  return head ? [head.refs, ...Object.values(head.files)] : [];
}

/** Whether HEAD or its branch has moved, or a merge has begun or ended. */
export function hasMoved(then: Head | undefined, now: Head | undefined): boolean {
  const placeOf = ({ branch, commit, files }: Head) => [branch, commit, ...COMMITS.map((name) => files[name])];
  return then !== undefined && now !== undefined && !isDeepStrictEqual(placeOf(then), placeOf(now));
}

export function headsDiffer(then: Head, now: Head | undefined): boolean {
  return hasMoved(then, now) || !isDeepStrictEqual(then.files, now?.files);
}

/** The refs that have changed and that an undo leaves. */
export function findRefsLeft(objects: Objects, then: Head | undefined, now: Head | undefined): RefLeft[] {
  if (!then || !now || then.refs === now.refs) return [];
  const [before, after] = [refsOf(objects, then), refsOf(objects, now)];
  const own = branchOf(objects, then);
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => name !== own && before.get(name) !== after.get(name))
    .filter((name) => before.get(name) !== ELSEWHERE && after.get(name) !== ELSEWHERE)
    .map((name) => ({ name, was: before.get(name) }));
}

/** Moving a branch that another checkout has out would leave that one with changes that nobody made. */
export function requireOwnBranch(outside: OutsideGit, objects: Objects, head: Head): void {
  const [read, branch] = [readCheckout(outside), branchOf(objects, head)];
  const holder = branch === undefined ? undefined : read?.taken.get(branch);
  if (read && holder !== undefined) throw branchIsTaken(rootOf(read.common, holder));
}

/** A tip that this replaces is kept, as one that a run rewrote is. */
export async function restoreHead(outside: OutsideGit, objects: Objects, head: Head, program: GitProgram) {
  const read = readCheckout(outside);
  if (!read) throw new Error(`${outside.directory} cannot be read`);
  requireOwnBranch(outside, objects, head);
  const { common, entry, refs } = read;
  const contents = new Map(Object.entries(head.files).map(([path, hash]) => [path, objects.read(hash)]));
  const branch = branchOf(objects, head);

  const git = gitIn(program, outside.entry ?? outside.directory);
  const move = async (name: string, from: string | undefined, to: string | undefined) => {
    if (from && from !== to) await git(['update-ref', ...REASON, replacedName(name, from), from]);
    if (from ?? to) await git(['update-ref', ...REASON, '--no-deref', ...(to ? [name, to] : ['-d', name])]);
  };
  const checkedOut = refs.get(headOf(entry));
  if (branch)
    await move(branch, resolved(refs, refs.get(branch)), head.branch ? head.commit : refsOf(objects, head).get(branch));
  if (!head.branch) await move('HEAD', isId(checkedOut) ? checkedOut : undefined, head.commit);
  else if (targetOf(checkedOut) !== head.branch) await git(['symbolic-ref', ...REASON, 'HEAD', head.branch]);

  for (const name of SEQUENCES) common.remove(childOf(entry, name));
  for (const path of new Set([...OWN_FILES, ...contents.keys()])) {
    const isDone = common.swap(childOf(entry, path), contents.get(path), { isUnchanged: () => true });
    if (!isDone) throw new Error(`git has locked its ${path}`);
  }
  // The files have that content again, so only the staging is lost.
  if (await lacksStagedContent(git, head.commit)) await git(['read-tree', head.commit ?? '--empty']);
}

/** Nothing but the index kept it, so a `git gc` may have taken it since. */
async function lacksStagedContent(git: Git, commit: string | undefined): Promise<boolean> {
  const listing = commit ? ['diff-index', '--cached', '--diff-filter=AMT', commit] : ['ls-files', '--stage'];
  const ids = linesOf(await git(listing)).flatMap(
    (line) => /(?:^| )1[02]0\d{3} .*?(\w{40,}) \w\t/.exec(line)?.[1] ?? [],
  );
  const checked = await git(['cat-file', '--batch-check'], { input: asLines(ids.filter(isId)) });
  return checked.includes(' missing\n');
}

/** The one that is checked out, or that a stopped rebase is to move. */
function branchOf(objects: Objects, { branch, files }: Head): string | undefined {
  const note = files['rebase-merge/head-name'] ?? files['rebase-apply/head-name'];
  return branch ?? (note && /^refs\/heads\/\S+/.exec(objects.read(note).toString())?.[0]);
}

function refsOf(objects: Objects, { refs }: Head): Refs {
  return new Map(linesOf(objects.read(refs)).map((line) => line.split(' ') as [string, string]));
}

function readCheckout({ directory, entry: path = directory }: OutsideGit): Checkout | undefined {
  const common = new GitFiles(directory);
  const entry = relative(directory, path);
  try {
    const settings = parseSettings(common.text('config') ?? '');
    const setting = (name: string) => settings.get(name)?.at(-1);
    const linked = common.names('worktrees').map((name) => `worktrees/${name}`);
    const entries = setting('core.bare') === 'true' ? linked : ['', ...linked];
    const refs = readAllRefs(common, entries, setting('extensions.refstorage') === 'reftable');
    const branchIn = (one: string) => targetOf(refs.get(headOf(one)));
    if (!branchIn(entry) && !isId(refs.get(headOf(entry)))) return undefined;
    const taken = new Map(entries.filter((one) => one !== entry).map((one) => [branchIn(one) ?? '', one]));
    const own = common.at(entry);
    const contents = new Map<string, Buffer>();
    for (const file of [...OWN_FILES, ...SEQUENCES.flatMap((name) => own.walk(name))]) {
      const bytes = own.read(file, MAX_BYTES);
      if (bytes) contents.set(file, bytes);
    }
    return { common, entry, taken, refs, contents };
  } catch {
    return undefined;
  }
}

function rootOf(common: GitFiles, entry: string): string {
  return dirname(entry === '' ? common.path : (common.text(`${entry}/gitdir`) ?? entry).trim());
}
