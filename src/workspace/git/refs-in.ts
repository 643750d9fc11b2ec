import { messageOf } from '../../errors.ts';
import { childOf, parentOf } from '../../system/names.ts';
import { setOrDelete } from './base.ts';
import { headOf, isId, packRefs, type Refs, reflogLine, resolved, targetOf, writeRef } from './ref-files.ts';
import { isHead, type Move } from './ref-plan.ts';
import type { Round } from './round.ts';

/** More new refs than this go into one file. */
const MAX_LOOSE = 50;
const REASON = 'lea: from the host';

/** Gives the sandbox the user's side of each move. */
export function bringRefsIn(round: Round, moves: Move[]): void {
  if (!round.canBringIn) return;
  const { own, ownRefs, base } = round;
  const before = new Map(ownRefs);
  const settle = ({ name, host }: Move) => {
    for (const refs of [ownRefs, base.refs]) setOrDelete(refs, name, host);
  };
  const moveEach = (some: Move[]) => {
    for (const move of some) {
      try {
        if (!writeRef(own, move.name, move.own, move.host)) round.retry();
        else {
          settle(move);
          log(round, before, move);
        }
      } catch (error) {
        round.say(`${move.name} could not be given to the sandbox: ${messageOf(error)}.`);
      }
    }
  };
  moveEach(moves.filter(({ host }) => host === undefined));
  const fresh = new Set(moves.filter((move) => !isHead(move.name) && move.own === undefined && isId(move.host)));
  if (fresh.size <= MAX_LOOSE) fresh.clear();
  else if (packRefs(own, new Map([...fresh].map(({ name, host = '' }) => [name, host])))) fresh.forEach(settle);
  else round.retry();
  const rest = moves.filter((move) => move.host !== undefined && !fresh.has(move));
  moveEach([...rest.filter(({ name }) => !isHead(name)), ...rest.filter(({ name }) => isHead(name))]);
}

/** In this form, `git switch -` finds the branch that was left. */
export function switchMessage(from: string | undefined, to: string | undefined): string {
  const short = (value = '') => value.replace(/^ref: (refs\/heads\/)?/, '');
  return `checkout: moving from ${short(from)} to ${short(to)}`;
}

function log({ own, ownRefs, checkouts }: Round, before: Refs, move: Move): void {
  const [from, to] = [resolved(before, move.own), resolved(ownRefs, move.host)];
  const heads = checkouts.map(({ entry }) => headOf(entry));
  const logOf = (head: string) => childOf(parentOf(head), 'logs/HEAD');
  if (!to) return;
  if (heads.includes(move.name) && move.own)
    own.append(logOf(move.name), reflogLine(from, to, switchMessage(move.own, move.host)));
  if (!/^refs\/(heads|remotes)\//.test(move.name) || !isId(move.host)) return;
  const logs = heads.filter((head) => targetOf(ownRefs.get(head)) === move.name).map(logOf);
  for (const path of [`logs/${move.name}`, ...logs]) own.append(path, reflogLine(from, to, REASON));
}
