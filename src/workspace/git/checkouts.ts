import { basename, dirname, join, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { childOf } from '../../system/names.ts';
import { type Base, writeBase } from './base.ts';
import { forgetIndexBase, writeIndexBase } from './carry-index.ts';
import { parseSettings } from './config-text.ts';
import { GitFiles } from './files.ts';
import { replacedName } from './host-refs.ts';
import { readEntries } from './index-reader.ts';
import { headOf, isId, readAllRefs, resolved } from './ref-files.ts';
import type { Checkout } from './repository.ts';
import type { CarrierOptions, Sides } from './sides.ts';

const MAX_WORKTREES = 500;
const STUB_LOCK = 'outside the sandbox\n';
export const PLAIN_NAME = /^[\p{L}\p{N}_@+][\p{L}\p{N}_@+.-]{0,199}$/u;
/** Where the HEAD of a repository stands until the sandbox's has passed the gate. */
export const UNBORN = 'ref: refs/heads/lea-waiting';

/** Makes both sides know the same checkouts, and tells those in the workspace from the rest. */
export async function alignCheckouts(
  sides: Sides,
  base: Base,
): Promise<{ checkouts: Checkout[]; elsewhere: string[] }> {
  const { host, own } = sides;
  const entriesOf = (files: GitFiles) =>
    (files.kind('worktrees') === 'directory' ? files.names('worktrees') : []).map((name) => `worktrees/${name}`);
  const main = mainRoot(sides, base);
  const checkouts = main ? [{ entry: '', root: main }] : [];
  const isBare =
    parseSettings(`${host.text('config')}\n${host.text('config.worktree') ?? ''}`)
      .get('core.bare')
      ?.at(-1) === 'true';
  const elsewhere = main || isBare ? [] : [''];

  for (const entry of new Set([
    ...entriesOf(host),
    ...entriesOf(own).slice(0, MAX_WORKTREES),
    ...base.entries.keys(),
  ])) {
    if (entry === '') continue;
    if (!host.kind(entry)) await adoptOrForget(sides, base, entry);
    else await followRun(sides, base, entry);
    const root = rootOf(sides, host, entry);
    if (!host.kind(entry)) continue;
    const isCarried =
      root !== undefined &&
      (base.entries.get(entry) === root || isCheckoutOf(sides.options, root, join(host.path, entry)));
    // A name that a run has taken for a worktree of its own stays the run's. Its submodules are lea's making.
    const isUnused = !own.kind(entry) || (own.kind(entry) === 'directory' && own.names(entry).join() === 'modules');
    const isFree = base.entries.has(entry) || isUnused || rootOf(sides, own, entry) === root;
    if (root !== undefined && isFree) describe(sides, base, entry, root, isCarried);
    if (isCarried && isFree) checkouts.push({ entry, root });
    else elsewhere.push(entry);
  }
  return { checkouts, elsewhere };
}

/** Whether a directory of the workspace really has, on the host, a `.git` file that leads to this git directory. */
export function isCheckoutOf({ workspace, isPrivate }: CarrierOptions, root: string, gitDirectory: string): boolean {
  if (!isWithin(root, workspace) || isPrivate?.(root) || /\p{Cc}|\/\.git(\/|$)/iu.test(root.slice(workspace.length)))
    return false;
  const pointer = /^gitdir: (.+)\n?$/.exec(new GitFiles(root).text('.git') ?? '')?.[1];
  return pointer !== undefined && resolve(root, pointer) === gitDirectory;
}

/** The root that a submodule's settings in the sandbox name, if the host bears it out. */
export function claimedRoot(options: CarrierOptions, own: GitFiles, common: string): string | undefined {
  const claim = parseSettings(own.text('config') ?? '')
    .get('core.worktree')
    ?.at(-1);
  return claim !== undefined && isCheckoutOf(options, resolve(common, claim), common)
    ? resolve(common, claim)
    : undefined;
}

function mainRoot(sides: Sides, base: Base): string | undefined {
  const { repository, options, own, host } = sides;
  const known = repository.checkouts.find(({ entry }) => entry === '')?.root ?? base.entries.get('');
  if (known) return known;
  // A submodule that was not checked out, until a run did so.
  const isSpare = host.path.includes('/modules/') && !parseSettings(host.text('config') ?? '').has('core.worktree');
  const isOurs = isSpare && repository.checkouts.length === 0;
  const root = isOurs ? claimedRoot(options, own, host.path) : undefined;
  if (!root) return undefined;
  writeIndexBase(sides, '', readEntries(host, sides.idBytes)?.table.entries ?? []);
  base.entries.set('', root);
  base.sources.clear();
  return root;
}

function rootOf({ host }: Sides, files: GitFiles, entry: string): string | undefined {
  const gitfile = resolve(host.path, entry, files.text(`${entry}/gitdir`)?.replace(/\n$/, '') ?? '');
  return basename(gitfile) === '.git' ? dirname(gitfile) : undefined;
}

/** Another checkout is only a locked stub: git inside then neither prunes it nor takes its branch. */
function describe({ own, host }: Sides, base: Base, entry: string, root: string, isCarried: boolean): void {
  if (base.entries.get(entry) === (isCarried ? root : '') && own.kind(`${entry}/gitdir`)) return;
  if (!own.kind(headOf(entry))) base.refs.delete(headOf(entry));
  own.makeDirectory(entry, true);
  if (!isCarried) own.write(`${entry}/locked`, STUB_LOCK);
  else if (own.text(`${entry}/locked`) === STUB_LOCK) own.remove(`${entry}/locked`);
  own.write(`${entry}/commondir`, '../..\n');
  own.write(`${entry}/gitdir`, `${root}/.git\n`);
  if (isCarried) copyHeadLog(host, own, entry);
  base.entries.set(entry, isCarried ? root : '');
  base.sources.clear();
}

/** So that `git switch -` works from the start. */
export function copyHeadLog(host: GitFiles, own: GitFiles, entry: string): void {
  const path = childOf(entry, 'logs/HEAD');
  const log = own.kind(path) ? undefined : host.text(path, 16 * 1024 ** 2);
  if (log) own.write(path, log);
}

/** A run has moved or removed a worktree of the workspace. It counts only if the files are really gone. */
async function followRun(sides: Sides, base: Base, entry: string): Promise<void> {
  const { host, own, options } = sides;
  const root = base.entries.get(entry);
  if (!root || rootOf(sides, host, entry) !== root || new GitFiles(root).kind('.git') || host.kind(`${entry}/locked`))
    return;
  const moved = rootOf(sides, own, entry);
  if (moved && isCheckoutOf(options, moved, join(host.path, entry))) host.write(`${entry}/gitdir`, `${moved}/.git\n`);
  else if (!own.kind(entry) && !host.kind(`${entry}/modules`)) {
    const head = readAllRefs(host, [entry], sides.usesTables).get(headOf(entry));
    if (isId(head)) await sides.git()(['update-ref', replacedName(headOf(entry), head), head]);
    host.remove(entry);
    forget(sides, base, entry);
  }
}

async function adoptOrForget(sides: Sides, base: Base, entry: string): Promise<void> {
  const { host, own, options } = sides;
  const root = rootOf(sides, own, entry);
  if (!root || !PLAIN_NAME.test(basename(entry)) || !isCheckoutOf(options, root, join(host.path, entry))) {
    if (!base.entries.has(entry)) return;
    if (own.kind(entry)) own.remove(entry);
    return forget(sides, base, entry);
  }
  // It starts at a commit of the user's, with an empty index. The round then carries both, through the gate.
  const refs = readAllRefs(host, [], sides.usesTables);
  const head = (!sides.usesTables && resolved(refs, refs.get('HEAD'))) || UNBORN;
  base.entries.set(entry, root);
  base.refs.set(headOf(entry), head);
  base.sources.clear();
  writeBase(sides.state, base);
  writeIndexBase(sides, entry, []);
  const draft = `worktrees/.lea-${sides.tag}`;
  if (host.kind(draft)) host.remove(draft);
  host.write(`${draft}/commondir`, '../..\n');
  host.write(`${draft}/HEAD`, `${sides.usesTables ? 'ref: refs/heads/.invalid' : head}\n`);
  if (sides.usesTables) {
    host.makeDirectory(`${draft}/reftable`);
    await sides.git(draft)(['symbolic-ref', 'HEAD', head.slice('ref: '.length)]);
  }
  host.write(`${draft}/gitdir`, `${root}/.git\n`);
  host.rename(draft, basename(entry));
}

function forget(sides: Sides, base: Base, entry: string): void {
  base.entries.delete(entry);
  for (const map of [base.refs, base.files, base.settings]) {
    for (const key of map.keys()) if (key.startsWith(`${entry}/`)) map.delete(key);
  }
  forgetIndexBase(sides, entry);
}
