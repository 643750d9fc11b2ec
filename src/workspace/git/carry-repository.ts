import { relative } from 'node:path';
import { messageOf } from '../../errors.ts';
import { plainText } from '../../policy/text.ts';
import { childOf } from '../../system/names.ts';
import { type Base, emptyBase, readBase, textOfBase, writeBase } from './base.ts';
import { bringSettingsIn, bringUpstreamsOut, remotesOf } from './carry-config.ts';
import { carryIndex } from './carry-index.ts';
import { bringListsIn, listsFor } from './carry-lists.ts';
import { carryOperations, NOTES, SEQUENCES } from './carry-operations.ts';
import { carryRefs } from './carry-refs.ts';
import { carryStash, STASH_LOG } from './carry-stash.ts';
import { alignCheckouts } from './checkouts.ts';
import { Gate } from './gate.ts';
import { GitFailed } from './host-git.ts';
import { Ledger } from './ledger.ts';
import { isIntact, removeStaleLocks } from './mirror.ts';
import { Objects } from './objects.ts';
import { isId, readAllRefs } from './ref-files.ts';
import { keyOf } from './repository.ts';
import type { Outcome, Round } from './round.ts';
import type { Sides } from './sides.ts';
import { alignSubmodules, type Found } from './submodules.ts';

const MAX_MESSAGES = 50;

export interface Carried {
  messages: string[];
  again: boolean;
}

export interface Occasion extends Omit<Found, 'say'> {
  isIdle: boolean;
  /** By repository, what the last round that left nothing to retry had before it. */
  seen: Map<string, string>;
}

/** One round, both ways, for one repository. A step that fails is told of, and does not stop the others. */
export async function carryRepository(sides: Sides, occasion: Occasion): Promise<Carried> {
  const { host, state, options } = sides;
  // The user has removed it, and nothing is left to carry to.
  if (host.kind('HEAD') !== 'file') return { messages: [], again: false };
  const base = readBase(state) ?? emptyBase();
  const stored = textOfBase(base);
  const place = relative(options.workspace, host.path);
  const prefix = sides.repository.checkouts.some(({ root }) => root === options.workspace) ? '' : `${place}: `;
  const said = new Set<string>();
  let again = false;
  const outcome: Outcome = {
    say: (message) => void (said.size < MAX_MESSAGES && said.add(plainText(prefix + message))),
    retry() {
      again = true;
    },
  };

  let isWhole = false;
  await attempt(outcome, "git's state", async () => {
    isWhole = await play({ ...sides, ...outcome }, base, occasion);
  });
  const messages = [...said].filter((message) => !base.said.includes(message));
  // What is no longer so may be said again, should it come back.
  base.said = isWhole && !again ? [...said] : [...base.said, ...messages].slice(-4 * MAX_MESSAGES);
  if (again) occasion.seen.delete(host.path);
  if (textOfBase(base) !== stored) writeBase(state, base);
  return { messages, again };
}

/** False if nothing had changed since the last round. */
async function play(sides: Sides & Outcome, base: Base, occasion: Occasion): Promise<boolean> {
  const { host, own } = sides;
  if (!isIntact(sides)) throw new Error("the sandbox's git directory is damaged, and is made again at its next start");
  if (occasion.isIdle) removeStaleLocks(sides, [...base.entries.keys()]);
  const { checkouts, elsewhere } = await alignCheckouts(sides, base);
  await attempt(sides, 'A submodule', async () => alignSubmodules(sides, checkouts, { ...occasion, say: sides.say }));
  await attempt(sides, "git's settings", () => bringSettingsIn(sides, base, checkouts));

  const entries = [...checkouts.map(({ entry }) => entry), ...elsewhere];
  const hostRefs = readAllRefs(host, entries, sides.usesTables);
  const ownRefs = readAllRefs(own, entries, false);
  const objects = new Objects(sides, [...hostRefs.values()].filter(isId), sides.say);
  const gate = new Gate(sides, objects, checkouts, hostRefs);
  const canBringIn = sides.alternates.length > 0;
  const round: Round = {
    ...sides,
    base,
    checkouts,
    elsewhere,
    hostRefs,
    ownRefs,
    remotes: remotesOf(base),
    canBringIn,
    objects,
    gate,
  };
  const digest = digestOf(round);
  if (occasion.seen.get(host.path) === digest) return false;

  base.waiting = [];
  try {
    await attempt(round, "git's lists", async () => bringListsIn(round));
    await attempt(round, "git's refs", () => carryRefs(round));
    for (const checkout of checkouts) {
      await attempt(round, "git's index", () => carryIndex(round, checkout));
      await attempt(round, 'A merge or rebase', () => carryOperations(round, checkout));
    }
    await attempt(round, "git's stash", () => carryStash(round));
    await attempt(round, "A branch's upstream", () => bringUpstreamsOut(round));
  } finally {
    await objects.close();
  }
  occasion.seen.set(host.path, digest);
  return true;
}

async function attempt({ say, retry }: Outcome, what: string, step: () => Promise<void>): Promise<void> {
  try {
    await step();
  } catch (error) {
    if (error instanceof GitFailed && error.isRace) retry();
    else say(`${what} could not be carried between the sandbox and the host: ${messageOf(error)}.`);
  }
}

/** Of all that a round acts on. */
function digestOf(round: Round): string {
  const { host, own, checkouts, options } = round;
  const stamps = [host, own].map((files) => {
    const paths = checkouts.flatMap(({ entry }) => [
      ...['index', ...NOTES, ...SEQUENCES].map((name) => childOf(entry, name)),
      ...['rebase-merge/done', 'rebase-merge/git-rebase-todo', 'rebase-apply/next', 'sequencer/todo'].map((name) =>
        childOf(entry, name),
      ),
    ]);
    return ['config', STASH_LOG, 'reftable/tables.list', ...paths].map((path) => files.stamp(path));
  });
  const accepted = new Ledger(options.ledgers, host.path).stamp();
  return keyOf(
    JSON.stringify([stamps, accepted, checkouts, [...round.hostRefs], [...round.ownRefs], [...listsFor(round)]]),
  );
}
