import { GitFailed } from './host-git.ts';
import { headOf, resolved, targetOf } from './ref-files.ts';
import { isHead, labelOf, type Move } from './ref-plan.ts';
import { refuse } from './refs-out.ts';
import type { Checkout } from './repository.ts';
import type { Round } from './round.ts';
import { namePaths, withhold } from './waiting.ts';

/** Refs past this many in one round are reported together. The ledger has them all. */
const MAX_REPORTED = 20;

/** Holds back each move that would change what a checkout's HEAD has at a held path. */
export async function throughGate(
  round: Round,
  moves: Move[],
): Promise<{ passed: Move[]; waiting: Map<string, string> }> {
  const { hostRefs, ownRefs, gate } = round;
  const passed = new Map(moves.map((move) => [move.name, move]));
  const waiting = new Map<string, string>();
  const judge = async (move: Move, checkout: Checkout, to: string | undefined) => {
    const from = resolved(hostRefs, hostRefs.get(headOf(checkout.entry)));
    try {
      const objections = await gate.toMove(checkout, from, to);
      if (objections.length === 0) return;
      withhold(round, labelOf(move.name), objections);
      if (to) waiting.set(move.name, to);
    } catch (error) {
      if (!(error instanceof GitFailed)) throw error;
      refuse(round, move, error);
    }
    passed.delete(move.name);
  };
  const branchOf = (entry: string) => {
    const branch = targetOf(hostRefs.get(headOf(entry))) ?? '';
    return targetOf(hostRefs.get(branch)) ?? branch;
  };

  for (const checkout of round.checkouts) {
    const move = passed.get(branchOf(checkout.entry));
    if (move) await judge(move, checkout, move.own);
  }
  for (const checkout of round.checkouts) {
    const name = headOf(checkout.entry);
    const move = passed.get(name);
    const target = targetOf(move?.own);
    const to = target ? (passed.get(target)?.own ?? hostRefs.get(target)) : move?.own;
    // A branch that could not come out would leave HEAD on nothing.
    if (target && !to && ownRefs.has(target)) passed.delete(name);
    else if (move) await judge(move, checkout, to);
    // Where HEAD stays behind, so does its branch, which the sandbox may have renamed.
    const isBehind = !passed.has(name) && hostRefs.get(name) !== ownRefs.get(name);
    if (isBehind && !passed.get(branchOf(checkout.entry))?.own) passed.delete(branchOf(checkout.entry));
  }

  const out = new Set(round.checkouts.map(({ entry }) => branchOf(entry)));
  const others = [...passed.values()].filter(({ name, own }) => own && !isHead(name) && !out.has(name));
  for (const { name, host, own } of others.slice(0, MAX_REPORTED)) await reportHeld(round, labelOf(name), host, own);
  if (others.length > MAX_REPORTED && gate.hasObjected) {
    round.say(`${others.length - MAX_REPORTED} more refs came from the sandbox, and may change held files.`);
  }
  return { passed: [...passed.values()], waiting };
}

/** Tells of a ref that comes out with content which would wait, were it checked out. */
export async function reportHeld(
  round: Round,
  label: string,
  from: string | undefined,
  to: string | undefined,
): Promise<void> {
  const [checkout] = round.checkouts;
  if (!checkout) return;
  const start = from ?? resolved(round.hostRefs, round.hostRefs.get(headOf(checkout.entry)));
  // A tag may name a blob, which has no paths.
  const objections = await round.gate.toMove(checkout, start, to).catch(() => []);
  const paths = namePaths(
    round.options.workspace,
    objections.map(({ absolute }) => absolute),
  );
  if (paths)
    round.say(
      `The sandbox's ${label} changes ${paths}, which you have not accepted. Read that before you check it out.`,
    );
}
