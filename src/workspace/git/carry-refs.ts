import { shellWord } from '../../policy/text.ts';
import { childOf } from '../../system/names.ts';
import { setOrDelete } from './base.ts';
import { parseSettings } from './config-text.ts';
import { throughGate } from './gate-refs.ts';
import { GitFailed } from './host-git.ts';
import { expireReplaced, keep, keepWaiting, sandboxName } from './host-refs.ts';
import { headOf, isId, targetOf } from './ref-files.ts';
import { isHead, labelOf, type Move, planRefs } from './ref-plan.ts';
import { bringRefsIn } from './refs-in.ts';
import { bringRefsOut, refuse } from './refs-out.ts';
import type { Round } from './round.ts';

export async function carryRefs(round: Round): Promise<void> {
  const { base, hostRefs, ownRefs } = round;
  for (const name of new Set([...base.refs.keys(), ...hostRefs.keys()])) {
    if (hostRefs.get(name) === ownRefs.get(name)) setOrDelete(base.refs, name, hostRefs.get(name));
  }
  const planned = planRefs(base.refs, hostRefs, ownRefs, {
    heads: round.checkouts.map(({ entry }) => headOf(entry)),
    taken: new Set(round.elsewhere.flatMap((entry) => branchesOut(round, entry))),
    remotes: round.remotes,
    idBytes: round.idBytes,
    ignoresCase:
      parseSettings(round.host.text('config') ?? '')
        .get('core.ignorecase')
        ?.at(-1) === 'true',
  });
  // What stands at an entry that the sandbox made for itself is not a copy of the user's.
  const moves = planned.filter(({ name }) => !isHead(name) || name === 'HEAD' || base.entries.has(name.slice(0, -5)));

  const sound = await withObjects(
    round,
    moves.filter(({ way }) => way !== 'in'),
  );
  const clashes = moves.filter(({ way }) => way === 'clash');
  await keepClashes(
    round,
    clashes.filter((move) => sound.has(move)),
  );
  bringRefsIn(
    round,
    moves.filter(({ way }) => way !== 'out'),
  );

  const { passed, waiting } = await throughGate(
    round,
    [...sound].filter(({ way }) => way === 'out'),
  );
  await bringRefsOut(round, passed);
  // A branch need not wait once HEAD has left it.
  if (waiting.size > 0 && passed.some(({ name }) => isHead(name))) round.retry();
  await keepWaiting(round, waiting);
  await expireReplaced(round);
}

/** A checkout also has the branch that it is rebasing or bisecting. */
function branchesOut({ host, hostRefs }: Round, entry: string): string[] {
  const noted = (path: string) => host.text(childOf(entry, path))?.trim();
  const bisected = noted('BISECT_START');
  const first = targetOf(hostRefs.get(headOf(entry)));
  const names = [
    first,
    targetOf(hostRefs.get(first ?? '')),
    noted('rebase-merge/head-name'),
    noted('rebase-apply/head-name'),
  ];
  return [...names, bisected && `refs/heads/${bisected}`].flatMap((name) => name || []);
}

/** The moves whose objects the user now has. */
async function withObjects(round: Round, moves: Move[]): Promise<Set<Move>> {
  const ids = moves.map(({ own }) => own).filter(isId);
  const failed = await round.objects.bringOut(ids, (some) => round.gate.record(some));
  const types = await round.objects.types(ids.filter((id) => !failed.has(id)));
  const sound = new Set<Move>();
  for (const move of moves) {
    const { name, own = '' } = move;
    const isMisused = isId(own) && !name.startsWith('refs/tags/') && types.get(own) !== 'commit';
    const error = failed.get(own) ?? (isMisused ? new GitFailed('it is not a commit') : undefined);
    if (!error) sound.add(move);
    else if (move.way === 'out') refuse(round, move, error);
    else
      round.say(
        `The sandbox's ${labelOf(name)}, ${own}, gave way to yours and cannot be brought out: ${error.message}.`,
      );
  }
  return sound;
}

async function keepClashes(round: Round, clashes: Move[]): Promise<void> {
  for (const { name, host, own, why } of clashes) {
    const start = `The sandbox's change to ${labelOf(name)} was not taken, since ${why}.`;
    const isTag = name.startsWith('refs/tags/');
    if (!isId(own)) round.say(start);
    else if (!isId(host) || isTag || !(await round.objects.isAncestor(own, host))) {
      const kept = sandboxName(name, own);
      await keep(round, [{ name: kept, to: own }]);
      const command = isTag ? 'git tag NAME' : host ? 'git merge' : 'git branch NAME';
      round.say(`${start} It is kept as ${kept}. To take it: ${command} ${shellWord(kept)}`);
    }
  }
}
