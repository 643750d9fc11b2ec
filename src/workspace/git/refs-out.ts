import { parentOf } from '../../system/names.ts';
import { setOrDelete } from './base.ts';
import { GitFailed } from './host-git.ts';
import { keep, replacedName, updateHostRefs } from './host-refs.ts';
import { isId, readAllRefs, resolved, targetOf } from './ref-files.ts';
import { isHead, labelOf, type Move } from './ref-plan.ts';
import { switchMessage } from './refs-in.ts';
import type { Round } from './round.ts';

/** Past this many, a moved ref is kept without asking whether it only went forward. */
const MAX_ASKED = 200;

/** Gives the user the sandbox's side of moves that have passed every check. */
export async function bringRefsOut(round: Round, moves: Move[]): Promise<void> {
  const refs = moves.filter(({ name }) => !isHead(name));
  const kept = await keepReplaced(round, refs);
  const apply = async (some: Move[]) => {
    const updates = some.map((move) => ({ name: move.name, to: move.own, move }));
    const failed = await updateHostRefs(round, updates);
    for (const { move } of updates.filter((update) => !failed.has(update))) {
      setOrDelete(round.base.refs, move.name, move.own);
      if (!kept.has(move) || move.name.startsWith('refs/notes/')) continue;
      round.say(`A run ${move.own ? 'rewrote' : 'deleted'} ${labelOf(move.name)}. The old one is ${kept.get(move)}.`);
    }
    return new Map(
      updates.flatMap((update) => (failed.has(update) ? [[update.move, failed.get(update)] as const] : [])),
    );
  };

  const blocked = [...(await apply(refs.filter(({ own }) => own))).keys()];
  const stuck = new Set<string | undefined>();
  for (const move of moves.filter(({ name }) => isHead(name))) {
    // The gate judged the branch as it is to be, and not as it still is.
    const isEarly = blocked.some(({ name, host }) => host && name === targetOf(move.own));
    if (isEarly || !(await moveHead(round, move))) stuck.add(targetOf(move.host));
  }
  const undeleted = await apply(refs.filter(({ name, own }) => !own && !stuck.has(name)));
  // A deletion may have freed the name, as when `a` became `a/b`.
  for (const [move, error] of [...undeleted, ...(await apply(blocked))]) refuse(round, move, error);
  if (stuck.size > 0) round.retry();
}

export function refuse(round: Round, { name }: Pick<Move, 'name'>, error: GitFailed | undefined): void {
  if (error?.isRace) round.retry();
  else round.say(`The sandbox's ${labelOf(name)} cannot be brought out, and stays there: ${error?.message}.`);
}

async function keepReplaced(round: Round, moves: Move[]): Promise<Map<Move, string>> {
  const kept = new Map<Move, string>();
  const atStake = moves.filter(({ name, host }) => host && !name.startsWith('refs/remotes/'));
  for (const [at, move] of atStake.entries()) {
    const { name, host = '', own } = move;
    const mayBeForward = own && at < MAX_ASKED && !name.startsWith('refs/tags/');
    if (!mayBeForward || !(await round.objects.isAncestor(host, own))) kept.set(move, replacedName(name, host));
  }
  await keep(
    round,
    [...kept].map(([{ host }, name]) => ({ name, to: host })),
  );
  return kept;
}

async function moveHead(round: Round, { name, host, own = '' }: Move): Promise<boolean> {
  const entry = parentOf(name);
  const message = isId(host) && isId(own) ? 'lea: from the sandbox' : switchMessage(host, own);
  const from = resolved(round.hostRefs, host);
  // Not every git can compare and swap a symbolic ref, so this looks as late as it can.
  const now = round.usesTables ? readAllRefs(round.host, [entry], true).get(name) : round.host.text(name)?.trim();
  if (now !== host) return false;
  try {
    const target = targetOf(own);
    const args = target
      ? ['symbolic-ref', '-m', message, 'HEAD', target]
      : ['update-ref', '--no-deref', '-m', message, 'HEAD', own, ...(from ? [from] : [])];
    await round.git(entry)(args);
  } catch (error) {
    if (!(error instanceof GitFailed)) throw error;
    refuse(round, { name }, error);
    return false;
  }
  for (const refs of [round.hostRefs, round.base.refs]) refs.set(name, own);
  return true;
}
