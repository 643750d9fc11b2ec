import { plainLine } from '../../policy/text.ts';
import { childOf, nameOf } from '../../system/names.ts';
import { setOrDelete } from './base.ts';
import type { GitFiles } from './files.ts';
import { keep, replacedName } from './host-refs.ts';
import { headOf, isId } from './ref-files.ts';
import { type Checkout, keyOf } from './repository.ts';
import type { Round } from './round.ts';

// What git notes of a merge, a rebase or the like that has stopped halfway.

const MAX_BYTES = 64 * 1024 ** 2;
const MAX_PARENTS = 100;
/** Each says that a merge or the like is under way. */
export const COMMITS = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'];
/** With reftable, the user's git keeps these among its refs. */
const IN_TABLES = ['CHERRY_PICK_HEAD', 'REVERT_HEAD'];
/** Messages first, since the commits are what says that a merge is under way. */
export const NOTES = ['MERGE_MSG', 'SQUASH_MSG', 'MERGE_MODE', ...COMMITS];
/** These can hold commands, so they never come out. */
export const SEQUENCES = ['rebase-merge', 'rebase-apply', 'sequencer'];

export async function carryOperations(round: Round, { entry }: Checkout): Promise<void> {
  for (const name of NOTES) {
    if (!round.usesTables || !IN_TABLES.includes(name)) await carryNote(round, entry, childOf(entry, name));
  }
  for (const name of SEQUENCES) await carrySequence(round, childOf(entry, name));
}

async function carryNote(round: Round, entry: string, path: string): Promise<void> {
  const { host, own, base } = round;
  const [theirs, ours] = [host.text(path), own.text(path)];
  const digest = (text: string | undefined) => (text === undefined ? undefined : keyOf(text));
  const put = (files: GitFiles, from: string | undefined, to: string | undefined) => {
    const isDone = from === to || files.swap(path, to, { isUnchanged: () => files.text(path) === from });
    if (isDone) setOrDelete(base.files, path, digest(to));
    else round.retry();
  };
  if (theirs === ours || digest(theirs) !== base.files.get(path)) {
    if (round.canBringIn || theirs === ours) put(own, ours, theirs);
  } else if (ours === undefined) put(host, theirs, undefined);
  else if (!COMMITS.includes(nameOf(path))) put(host, theirs, ours.split(/\r?\n/).map(plainLine).join('\n'));
  else if (round.hostRefs.get(headOf(entry)) === round.ownRefs.get(headOf(entry)) && (await areCommits(round, ours))) {
    put(host, theirs, ours);
  }
}

async function areCommits({ objects, gate }: Round, text: string): Promise<boolean> {
  const ids = text.replace(/\n$/, '').split('\n');
  if (ids.length > MAX_PARENTS || !ids.every(isId)) return false;
  if ((await objects.bringOut(ids, (some) => gate.record(some))).size > 0) return false;
  const types = await objects.types(ids);
  return ids.every((id) => types.get(id) === 'commit');
}

/** The user's goes in whole. Once the sandbox has moved it on or ended it, the user's is out of date, and goes. */
async function carrySequence(round: Round, path: string): Promise<void> {
  const { host, own, base } = round;
  const theirs = filesOf(host, path);
  const was = base.files.get(path);
  if (digestOf(theirs) !== was) {
    if (!round.canBringIn) return;
    own.remove(path);
    for (const [name, bytes] of theirs) own.write(name, bytes);
    setOrDelete(base.files, path, digestOf(theirs));
  } else if (was !== undefined && digestOf(filesOf(own, path)) !== was) {
    const stashed = theirs.get(`${path}/autostash`)?.toString().trim();
    if (isId(stashed)) await keep(round, [{ name: replacedName('refs/autostash', stashed), to: stashed }]);
    // Renamed first, so that no half of it is ever taken for the user's next step.
    host.remove(`${path}.ended`);
    host.rename(path, `${nameOf(path)}.ended`);
    base.files.delete(path);
    host.remove(`${path}.ended`);
  }
}

function filesOf(files: GitFiles, directory: string): Map<string, Buffer> {
  const found = new Map<string, Buffer>();
  let left = MAX_BYTES;
  for (const path of files.kind(directory) === 'directory' ? files.walk(directory) : []) {
    const bytes = files.read(path, left);
    left -= bytes?.length ?? 0;
    if (bytes) found.set(path, bytes);
  }
  return found;
}

function digestOf(files: Map<string, Buffer>): string | undefined {
  return files.size > 0 ? keyOf([...files].map(([path, bytes]) => `${path} ${keyOf(bytes)}`).join()) : undefined;
}
