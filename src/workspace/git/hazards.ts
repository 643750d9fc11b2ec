import { dirname, join, resolve } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { waypoints } from '../../system/links.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';
import { type Item, readTree, unlessTooLarge } from '../held/trees.ts';
import { entriesOf, statusAt } from '../listing.ts';
import { type GitSetting, parseGitConfig } from '../risks/git-config.ts';
import { formatSettings, pairOf, settingsOf } from './config-text.ts';
import { outsideGitOf } from './worktree.ts';

/* The parts of a git directory through which git would run a program. A run can write them in a repository that is new. */

const HARMLESS = new RegExp(
  `^(${[
    'core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)',
    'core\\.(autocrlf|eol|safecrlf|quotepath|longpaths|sparsecheckout(cone)?|sharedrepository|abbrev)',
    'extensions\\.(objectformat|refstorage|worktreeconfig|relativeworktrees|partialclone)',
    'remote\\.(fetch|tagopt|prune|mirror|promisor|partialclonefilter)',
    'branch\\.(merge|rebase|description|vscode-merge-base)',
    'submodule\\.(active|branch)|user\\.(name|email)|(commit|tag)\\.gpgsign|init\\.defaultbranch',
    'pull\\.(rebase|ff)|push\\.(default|autosetupremote)|merge\\.(ff|conflictstyle)|fetch\\.prune',
    'gc\\.auto|maintenance\\.auto|index\\.(sparse|version)|lfs\\.(repositoryformatversion|access)',
    'receive\\.deny(nonfastforwards|deletes)|(advice|color)\\..*',
  ].join('|')})$`,
);
const ADDRESS = /^(remote\.(url|pushurl|pushdefault)|submodule\.url|branch\.(push)?remote)$/;
/** Any other scheme, and `NAME::`, names a program. */
const PLAIN_ADDRESS = /^(?!-)(?:(?:https?|ssh|git|file):\/\/|(?!.*::)(?!.*:\/\/))/s;
const HOLDERS = ['hooks', 'modules', 'worktrees', 'rebase-merge'];

export interface Hazard {
  path: string;
  /** For a file of settings: those that can stay, as can any in `known`, and the rest. */
  split?(known: Item | undefined): { kept: string; rest: string };
}

export interface HazardScope {
  workspace: string;
  /** Whether no run can write there, or lea would see a git directory that one made. */
  isGuarded(path: string): boolean;
  /** While a run goes on, its rebase needs the commands in its list. */
  isBusy: boolean;
}

/** For a `.git` of any kind, or a directory that git takes for a repository. */
export function hazardsOf(path: string, scope: HazardScope): Hazard[] {
  if (!statusAt(path)?.isDirectory()) return isSafePointer(path, scope) ? [] : [{ path }];
  const hooks = ifReachable(() => inDirectory(path, 'hooks', LIST, entriesOf)) ?? [];
  const common = itemAt(join(path, 'commondir'));
  const isOwnEntry = /\/worktrees\/[^/]+$/.test(path) && common?.content.toString() === '../..\n';
  const steps = scope.isBusy ? [] : ['rebase-merge/git-rebase-todo', 'rebase-merge/strategy'];
  const names = [
    ...HOLDERS.filter((name) => statusAt(join(path, name))?.isSymbolicLink()),
    ...hooks.filter(([name]) => !name.endsWith('.sample')).map(([name]) => `hooks/${name}`),
    ...(common && !isOwnEntry ? ['commondir'] : []),
    ...steps.filter((name) => namesProgram(itemAt(join(path, name)))),
  ];
  return [
    ...names.map((name) => ({ path: join(path, name) })),
    ...['config', 'config.worktree'].flatMap((name) => settingsHazard(join(path, name), scope)),
  ];
}

function isSafePointer(path: string, { isGuarded }: HazardScope): boolean {
  const item = itemAt(path);
  if (!item) return true;
  const named = item.kind === 'link' ? undefined : /^gitdir: ([^\0\r\n]+)\r?\n?$/.exec(item.content.toString())?.[1];
  // An empty one is about to be written, and git refuses it meanwhile.
  if (named === undefined) return item.content.length === 0;
  const [target = '', ...more] = waypoints(named.startsWith('/') ? named : `${dirname(path)}/${named}`);
  if (more.length > 0) return false;
  return isGuarded(target) || outsideGitOf(dirname(path)) !== undefined;
}

function namesProgram(item: Item | undefined): boolean {
  return item !== undefined && (item.kind === 'link' || /^\s*(exec|x)\s|^[^\s]*\//m.test(item.content.toString()));
}

function settingsHazard(path: string, { workspace }: HazardScope): Hazard[] {
  const item = itemAt(path);
  if (!item || item.kind === 'link') return item ? [{ path }] : [];
  const settings = parseGitConfig(item.content.toString());
  const isHarmless = ({ section, name, value }: GitSetting) => {
    const key = `${section}.${name}`;
    if (key === 'core.worktree') return isWithin(resolve(dirname(path), value), workspace);
    return HARMLESS.test(key) || (ADDRESS.test(key) && PLAIN_ADDRESS.test(value));
  };
  const split: Hazard['split'] = (known) => {
    const lines = new Set(parseGitConfig(known?.content.toString() ?? '').map(spell));
    const kept = settings.filter((setting) => isHarmless(setting) || lines.has(spell(setting)));
    const rest = settings.filter((setting) => !kept.includes(setting));
    return { kept: format(kept), rest: format(rest) };
  };
  return settings.every(isHarmless) ? [] : [{ path, split }];
}

function spell(setting: GitSetting): string {
  return JSON.stringify(pairOf(setting));
}

function format(settings: GitSetting[]): string {
  return formatSettings(settingsOf(settings.map(pairOf)));
}

/** One too large to judge counts as a link, which is never harmless. */
function itemAt(path: string): Item | undefined {
  const tree = unlessTooLarge(() => readTree(path, () => true));
  return tree ? tree.get('') : { kind: 'link', content: Buffer.alloc(0) };
}
