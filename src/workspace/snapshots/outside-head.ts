import { dirname, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { OutsideGit } from '../../config/load.ts';
import { childOf } from '../../system/names.ts';
import { NOTES } from '../git/carry-operations.ts';
import { parseSettings } from '../git/config-text.ts';
import { GitFiles } from '../git/files.ts';
import { type GitProgram, gitIn } from '../git/host-git.ts';
import { replacedName } from '../git/host-refs.ts';
import { headOf, type Refs, readAllRefs, resolved, targetOf } from '../git/ref-files.ts';
import type { Head } from './format.ts';
import type { Objects } from './objects.ts';

/*
 * The git directory of a linked worktree or a submodule lies outside the workspace, and other checkouts share its refs.
 * So a snapshot has only what is the workspace's own: its HEAD, that branch, its index and a merge that has stopped.
 */

const OWN_FILES = ['index', ...NOTES];
const MAX_BYTES = 512 * 1024 ** 2;
const REASON = ['-m', 'lea undo'];

/** Undefined if the repository cannot be read, which is no reason to do without a snapshot of the files. */
export function storeHead(outside: OutsideGit, objects: Objects): Head | undefined {
  const read = readCheckout(outside);
  if (!read) return undefined;
  const { refs, entry, contents } = read;
  const value = refs.get(headOf(entry));
  const files = Object.fromEntries([...contents].map(([name, bytes]) => [name, objects.put(bytes)]));
  return { branch: targetOf(value), commit: resolved(refs, value), files };
}

export function hasMoved(then: Head | undefined, now: Head | undefined): boolean {
  return then !== undefined && now !== undefined && (then.branch !== now.branch || then.commit !== now.commit);
}

export function headsDiffer(then: Head, now: Head | undefined): boolean {
  return hasMoved(then, now) || !isDeepStrictEqual(then.files, now?.files);
}

/** A tip that this replaces is kept, as one that a run rewrote is. */
export async function restoreHead(outside: OutsideGit, objects: Objects, head: Head, program: GitProgram) {
  const read = readCheckout(outside);
  if (!read) throw new Error(`${outside.directory} cannot be read`);
  const { common, refs, entry } = read;
  const { branch, commit } = head;
  const contents = new Map(Object.entries(head.files).map(([name, hash]) => [name, objects.read(hash)]));
  const holder = branch && checkoutWith(branch, read);
  if (holder) throw new Error(`its branch is now checked out in ${holder}`);

  const git = gitIn(program, outside.entry ?? outside.directory);
  const tip = resolved(refs, refs.get(branch ?? headOf(entry)));
  if (tip && tip !== commit) await git(['update-ref', ...REASON, replacedName(branch ?? 'HEAD', tip), tip]);
  if (commit) await git(['update-ref', ...REASON, '--no-deref', branch ?? 'HEAD', commit]);
  else if (branch && tip) await git(['update-ref', '-d', branch, tip]);
  if (branch && targetOf(refs.get(headOf(entry))) !== branch) await git(['symbolic-ref', ...REASON, 'HEAD', branch]);
  for (const name of OWN_FILES) {
    const isDone = common.swap(childOf(entry, name), contents.get(name), { isUnchanged: () => true });
    if (!isDone) throw new Error(`git has locked its ${name}`);
  }
}

interface Checkout {
  common: GitFiles;
  entry: string;
  /** Those of the repository's other checkouts. */
  others: string[];
  refs: Refs;
  contents: Map<string, Buffer>;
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
    const contents = new Map<string, Buffer>();
    for (const name of OWN_FILES) {
      const bytes = common.read(childOf(entry, name), MAX_BYTES);
      if (bytes) contents.set(name, bytes);
    }
    const value = refs.get(headOf(entry));
    const isSound = targetOf(value) !== undefined || resolved(refs, value) !== undefined;
    return isSound ? { common, entry, others: entries.filter((other) => other !== entry), refs, contents } : undefined;
  } catch {
    return undefined;
  }
}

/** Where another checkout has the branch out. Moving it would leave that one with changes that nobody made. */
function checkoutWith(branch: string, { common, others, refs }: Checkout): string | undefined {
  const other = others.find((entry) => targetOf(refs.get(headOf(entry))) === branch);
  if (other === undefined) return undefined;
  return dirname(other === '' ? common.path : (common.text(`${other}/gitdir`) ?? other).trim());
}
