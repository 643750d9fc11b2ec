import { setOrDelete } from './base.ts';
import { eachThatCan, type GitFailed } from './host-git.ts';
import { headOf, targetOf } from './ref-files.ts';
import { isHead } from './ref-plan.ts';
import type { Round } from './round.ts';

const KEPT_DAYS = 90;
const REASON = 'lea: from the sandbox';

export interface Update {
  name: string;
  /** Undefined deletes it. */
  to: string | undefined;
}

/** Moves the user's refs, each only if it still is as it was read. Gives those that failed. */
export async function updateHostRefs(round: Round, updates: Update[]): Promise<Map<Update, GitFailed>> {
  const none = '0'.repeat(2 * round.idBytes);
  // Run as the checkout that has the branch out, git logs the move for that HEAD too.
  const entryFor = ({ name }: Update) =>
    round.checkouts.find(({ entry }) => targetOf(round.hostRefs.get(headOf(entry))) === name)?.entry ?? '';
  const failed = new Map<Update, GitFailed>();
  for (const entry of new Set(updates.map(entryFor))) {
    const apply = async (some: Update[]) => {
      const input = some
        .map(({ name, to }) => `update ${name}\0${to ?? none}\0${round.hostRefs.get(name) ?? none}\0`)
        .join('');
      await round.git(entry)(['update-ref', '--no-deref', '-m', REASON, '-z', '--stdin'], { input });
      for (const { name, to } of some) setOrDelete(round.hostRefs, name, to);
    };
    const own = updates.filter((update) => entryFor(update) === entry);
    for (const [update, error] of await eachThatCan(own, apply)) failed.set(update, error);
  }
  return failed;
}

/** Makes refs of lea's own. What they are to keep must not be let go if this throws. */
export async function keep(round: Round, updates: Update[]): Promise<void> {
  const [error] = (
    await updateHostRefs(
      round,
      updates.filter(({ name, to }) => round.hostRefs.get(name) !== to),
    )
  ).values();
  if (error) throw error;
}

/** The suffix lets both `a` and `a/b` be kept. */
export function replacedName(name: string, id: string): string {
  return `refs/lea/replaced/${tailOf(name)}@${new Date().toISOString().slice(0, 10)}-${id.slice(0, 12)}`;
}

export function sandboxName(name: string, id: string): string {
  return `refs/lea/sandbox/${tailOf(name)}@${id.slice(0, 12)}`;
}

/** Makes this sandbox's waiting refs be just these. */
export async function keepWaiting(round: Round, tips: Map<string, string>): Promise<void> {
  const prefix = `refs/lea/waiting/${round.tag}/`;
  const wanted = new Map([...tips].map(([name, id]) => [prefix + tailOf(name), id]));
  const stale = [...round.hostRefs.keys()].filter((name) => name.startsWith(prefix) && !wanted.has(name));
  await keep(
    round,
    stale.map((name) => ({ name, to: undefined })),
  );
  await keep(
    round,
    [...wanted].map(([name, to]) => ({ name, to })),
  );
}

export async function expireReplaced(round: Round): Promise<void> {
  const isOld = (name: string) =>
    Date.parse(/^refs\/lea\/replaced\/.*@(\d{4}-\d\d-\d\d)-\w+$/.exec(name)?.[1] ?? '') <
    Date.now() - (KEPT_DAYS + 1) * 86_400_000;
  await updateHostRefs(
    round,
    [...round.hostRefs.keys()].filter(isOld).map((name) => ({ name, to: undefined })),
  );
}

function tailOf(name: string): string {
  // A file's name must have room for the suffix.
  if (!isHead(name))
    return name.slice('refs/'.length).replace(/[^/]+$/, (last) => Buffer.from(last).toString('utf8', 0, 200));
  return name === 'HEAD' ? 'detached' : `detached-${name.split('/')[1]?.replace(/[^\w-]/g, '_')}`;
}
