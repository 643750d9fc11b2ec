import { plainText } from '../../policy/text.ts';
import type { GitFiles } from './files.ts';
import { reportHeld } from './gate-refs.ts';
import { GitFailed, linesOf } from './host-git.ts';
import { keep, replacedName } from './host-refs.ts';
import { isId, reflogLine, writeRef } from './ref-files.ts';
import { refuse } from './refs-out.ts';
import type { Round } from './round.ts';

const STASH = 'refs/stash';
export const STASH_LOG = 'logs/refs/stash';
const MAX_STASHES = 1000;

interface Stash {
  id: string;
  who?: string | undefined;
  message: string;
}

/** The stash is a list, kept as the log of one ref. Each side's pushes and drops are made on the other. */
export async function carryStash(round: Round): Promise<void> {
  const { own, base, ownRefs, hostRefs } = round;
  if (!ownRefs.has(STASH) && !hostRefs.has(STASH) && base.stash.length === 0) return;
  const stamp = own.stamp(STASH_LOG);
  const ours = parseLog(own);
  // git writes the log and the ref one after the other, under the ref's lock.
  if (own.kind(`${STASH}.lock`) || round.host.kind(`${STASH}.lock`)) return round.retry();
  const was = base.stash.map((id) => ({ id, message: '' }));
  let theirs = await hostStashes(round);
  const pushed = minus(minus(ours, was), minus(theirs, was));
  const dropped = minus(minus(was, ours), minus(was, theirs));

  if (pushed.length + dropped.length > 0) {
    const ids = pushed.map(({ id }) => id);
    const [error] = (await round.objects.bringOut(ids, (some) => round.gate.record(some))).values();
    if (error) return refuse(round, { name: STASH }, error);
    const types = await round.objects.types(ids);
    if (ids.some((id) => types.get(id) !== 'commit'))
      return refuse(round, { name: STASH }, new GitFailed('it is not a commit'));
    await keep(
      round,
      [...new Set(dropped.map(({ id }) => id))].map((id) => ({ name: replacedName(STASH, id), to: id })),
    );
    for (const { id } of dropped) await drop(round, id);
    for (const { id, message } of pushed) {
      await reportHeld(round, 'stash', undefined, id);
      await round.git()([
        'update-ref',
        '--create-reflog',
        '-m',
        plainText(message).slice(0, 1000) || 'stash',
        STASH,
        id,
      ]);
    }
    theirs = await hostStashes(round);
  }
  base.stash = ours.map(({ id }) => id);
  const top = theirs.at(-1)?.id;
  if (!round.canBringIn || (theirs.map(({ id }) => id).join() === base.stash.join() && ownRefs.get(STASH) === top))
    return;

  const log = theirs.map(({ id, message, who }, at) => reflogLine(theirs[at - 1]?.id, id, message, who)).join('');
  const isLogAsRead = () => own.stamp(STASH_LOG) === stamp;
  const isUnchanged = () => isLogAsRead() && own.swap(STASH_LOG, log, { isUnchanged: isLogAsRead });
  if (
    top
      ? own.swap(STASH, `${top}\n`, { isUnchanged })
      : isLogAsRead() && writeRef(own, STASH, ownRefs.get(STASH), undefined)
  ) {
    base.stash = theirs.map(({ id }) => id);
  } else round.retry();
}

async function drop(round: Round, id: string): Promise<void> {
  const stashes = (await hostStashes(round)).reverse();
  const at = stashes.findIndex((stash) => stash.id === id);
  if (at < 0) return;
  const last = ['update-ref', '-d', STASH, id];
  await round.git()(stashes.length === 1 ? last : ['reflog', 'delete', '--updateref', '--rewrite', `${STASH}@{${at}}`]);
}

async function hostStashes({ usesTables, host, git }: Round): Promise<Stash[]> {
  if (!usesTables) return parseLog(host);
  const lines = linesOf(await git()(['log', '--walk-reflogs', '--ignore-missing', '--format=%H %gs', STASH, '--']));
  return lines
    .reverse()
    .map((line) => ({ id: line.slice(0, line.indexOf(' ')), message: line.slice(line.indexOf(' ') + 1) }));
}

/** Oldest first. */
function parseLog(files: GitFiles): Stash[] {
  const lines = (files.read(STASH_LOG)?.toString() ?? '').split('\n').filter(Boolean);
  if (lines.length > MAX_STASHES) throw new Error('there are too many stashes');
  return lines.map((line) => {
    const [, id, who, message = ''] = /^\w+ (\w+) ([^\t]*)(?:\t(.*))?$/s.exec(line) ?? [];
    if (!isId(id)) throw new Error('the list of stashes is damaged');
    return { id, who, message };
  });
}

/** The same commit can be stashed twice, so each is taken away only once. */
function minus(list: Stash[], taken: Stash[]): Stash[] {
  const ids = taken.map(({ id }) => id);
  return list.filter(({ id }) => !ids.includes(id) || ids.splice(ids.indexOf(id), 1).length === 0);
}
