import { join, relative } from 'node:path';
import { portable } from '../../policy/git-settings.ts';
import { childOf } from '../../system/names.ts';
import { type Base, setOrDelete } from './base.ts';
import { formatSettings, parseSettings, type Settings, settingsOf } from './config-text.ts';
import { isRefName } from './ref-files.ts';
import type { Checkout } from './repository.ts';
import type { Outcome, Round } from './round.ts';
import { formatSettingsFor, type Sides } from './sides.ts';
import { readUserSettings, stampOf } from './user-settings.ts';

/** These describe the repository and not the user's taste, and git inside would misread it without them. */
const STRUCTURE =
  /^(core\.(bare|filemode|symlinks|ignorecase|precomposeunicode|logallrefupdates|sparsecheckout(cone)?)|extensions\.(partialclone|worktreeconfig)|remote\..*\.(promisor|partialclonefilter))$/;
/** The private directory has its own. An index that is not sparse can be read without git. */
const NEVER = /^(core\.(repositoryformatversion|worktree)$|extensions\.|index\.sparse$)/;
/** Where the base keeps the names of the user's remotes, whether or not their settings went in. */
const REMOTES = 'remotes';

/** Gives the sandbox each setting that the user has changed. Those that only it has changed stay. */
export async function bringSettingsIn(sides: Sides & Outcome, base: Base, checkouts: Checkout[]): Promise<void> {
  if (base.sources.size > 0 && [...base.sources].every(([path, stamp]) => stampOf(path) === stamp)) return;
  const main = checkouts.find(({ entry }) => entry === '');
  // Stamped before they are read, so that a change meanwhile is seen next time.
  const before = new Map(
    [...base.sources.keys(), join(sides.host.path, 'config')].map((path) => [path, stampOf(path)]),
  );
  const [sources, held] = [new Map<string, string>(), new Set<string>()];
  let isDone = true;
  for (const [at, checkout] of (checkouts.length > 0 ? checkouts : [undefined]).entries()) {
    const user = await readUserSettings(sides, checkout);
    for (const path of user.sources) sources.set(path, before.get(path) ?? stampOf(path));
    for (const path of user.held) held.add(path);
    if (at === 0) {
      const wanted = new Map([...fitted(user.local), ...settingsOf(formatSettingsFor(sides.idBytes))]);
      if ([...wanted.keys()].some((key) => key.startsWith('extensions.')))
        wanted.set('core.repositoryformatversion', ['1']);
      if (main && join(main.root, '.git') !== sides.host.path)
        wanted.set('core.worktree', [relative(sides.host.path, main.root)]);
      const remotes = [...user.local.keys()].flatMap((key) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? []);
      base.settings.set(REMOTES, new Map(remotes.map((name) => [name, []])));
      isDone = mergeInto(sides, base, 'config', wanted) && isDone;
    }
    if (checkout)
      isDone = mergeInto(sides, base, childOf(checkout.entry, 'config.worktree'), fitted(user.worktree)) && isDone;
  }
  base.heldBySettings = [...held].sort();
  if (isDone) base.sources = sources;
  else sides.retry();
}

export function remotesOf(base: Base): string[] {
  return [...(base.settings.get(REMOTES)?.keys() ?? [])];
}

function fitted(settings: Settings): Settings {
  const valueFor = (key: string, value: string) =>
    STRUCTURE.test(key) ? value : NEVER.test(key) ? undefined : portable(key, value);
  const pairs = [...settings].flatMap(([key, values]) => values.map((value) => [key, valueFor(key, value)]));
  return settingsOf(pairs.filter((pair): pair is [string, string] => pair[1] !== undefined));
}

function mergeInto({ own, alternates }: Sides, base: Base, path: string, wanted: Settings): boolean {
  const was: Settings = base.settings.get(path) ?? new Map();
  const stamp = own.stamp(path);
  const settings = parseSettings(own.read(path)?.toString() ?? '');
  const changed = [...new Set([...was.keys(), ...wanted.keys()])].filter(
    (key) => !isEqual(was.get(key), wanted.get(key)) && !isEqual(settings.get(key), wanted.get(key)),
  );
  for (const key of changed) setOrDelete(settings, key, wanted.get(key));
  const isUnchanged = () => own.stamp(path) === stamp;
  // A repository that a run made has its own settings, and the user's were made from those.
  if (changed.length > 0 && alternates.length > 0 && !own.swap(path, formatSettings(settings), { isUnchanged }))
    return false;
  base.settings.set(path, wanted);
  return true;
}

/** The one setting that comes out: which branch of one of the user's remotes a branch follows. */
export async function bringUpstreamsOut(round: Round): Promise<void> {
  const was = round.base.settings.get('config');
  if (!was) return;
  const own = parseSettings(round.own.read('config')?.toString() ?? '');
  // Without this, the file is not one that git wrote, and what it lacks was not unset.
  if (!own.has('core.repositoryformatversion')) return;
  const branches = [...was.keys(), ...own.keys()].flatMap((key) => /^branch\.(.+)\.merge$/.exec(key)?.[1] ?? []);
  for (const branch of new Set(branches)) {
    const keys = [`branch.${branch}.remote`, `branch.${branch}.merge`];
    const [remote, merge] = keys.map((key) => own.get(key)?.at(-1));
    const name = `refs/heads/${branch}`;
    if (!isRefName(name) || keys.every((key) => was.get(key)?.at(-1) === own.get(key)?.at(-1))) continue;
    const isSet = round.remotes.includes(remote ?? '') && isRefName(merge ?? '') && round.hostRefs.has(name);
    const isUnset = !remote && !merge && round.hostRefs.has(name) === round.ownRefs.has(name);
    for (const key of isSet || isUnset ? keys : []) {
      const value = own.get(key)?.at(-1);
      if (value === was.get(key)?.at(-1)) continue;
      await round.git()([
        'config',
        '--local',
        ...(value ? ['--replace-all', '--', key, value] : ['--unset-all', '--', key]),
      ]);
      setOrDelete(was, key, value ? [value] : undefined);
    }
  }
}

function isEqual(one: string[] = [], other: string[] = []): boolean {
  return one.length === other.length && one.every((value, at) => value === other[at]);
}
