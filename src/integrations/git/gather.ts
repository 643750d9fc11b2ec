import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { expandHome } from '../../config/paths.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { portable } from '../../policy/git-settings.ts';
import { isWithin } from '../../policy/paths.ts';
import { gitEditor } from '../../policy/programs.ts';
import { readSmallFile } from '../../system/files.ts';
import { waypoints } from '../../system/links.ts';
import { findProgram } from '../../system/programs.ts';
import { gitDirectoryAt } from '../../workspace/git/worktree.ts';
import { askGit, type HostSetting } from './host-git.ts';

export type Setting = Pick<HostSetting, 'key' | 'value'>;

export interface Host {
  env: HostEnvironment;
  home: string;
  workspace: string;
  /** The directories that a sandbox can write, or once could. */
  hostile: string[];
}

/** What of the user's git settings goes into a sandbox. */
export interface Gathered {
  settings: Setting[];
  /** The content of the files in `PATTERN_FILES`, by name. */
  patterns: Map<string, Buffer>;
  /** Every file that could change the result, whether or not it exists. */
  sources: string[];
  warnings: string[];
}

/** The files that git reads beside its settings, each with the setting that moves it. */
export const PATTERN_FILES = { ignore: 'core.excludesfile', attributes: 'core.attributesfile' };

const MAX_PATTERN_BYTES = 1024 ** 2;
const INCLUDE = /^include(if\..*)?\.path$/;
const IDENTITY = ['user.name', 'user.email'];
const LFS_FILTER: Setting[] = [
  { key: 'filter.lfs.clean', value: 'git-lfs clean -- %f' },
  { key: 'filter.lfs.smudge', value: 'git-lfs smudge -- %f' },
  { key: 'filter.lfs.process', value: 'git-lfs filter-process' },
];

export async function gather(host: Host): Promise<Gathered> {
  const { env, home, workspace, hostile } = host;
  const isHostile = (path: string) => waypoints(path).some((point) => hostile.some((root) => isWithin(point, root)));
  const git = findProgram('git', env.PATH ?? '', hostile);
  const { all, warnings, isPartial } = await list(git, host);
  const doubtful = doubtfulFiles(all, isHostile);
  const trusted = all.filter(({ file }) => !doubtful.has(file));
  for (const file of doubtful)
    warnings.push(`git inside has only your name and address from ${file}, which a sandbox can change`);

  const usual = resolve(workspace, env.XDG_CONFIG_HOME || join(home, '.config'), 'git');
  const sources = [
    ...(git ? [git, join(git, '../../etc/gitconfig')] : []),
    ...['/etc/gitconfig', join(usual, 'config'), join(home, '.gitconfig')],
    ...[env.GIT_CONFIG_SYSTEM, env.GIT_CONFIG_GLOBAL].flatMap((file) => (file ? resolve(workspace, file) : [])),
    ...all.flatMap(({ key, value = '', file }) =>
      INCLUDE.test(key) ? [file, resolve(dirname(file), expandHome(value, home))] : file,
    ),
    ...conditionFiles(all, workspace, isPartial),
  ];
  const patterns = new Map<string, Buffer>();
  for (const [name, setting] of Object.entries(PATTERN_FILES)) {
    const path = expandHome(trusted.findLast(({ key }) => key === setting)?.value ?? join(usual, name), home);
    // A relative one is in the workspace, where git inside finds it.
    if (!isAbsolute(path)) continue;
    sources.push(path);
    if (!isHostile(path)) patterns.set(name, readSmallFile(path, MAX_PATTERN_BYTES) ?? Buffer.alloc(0));
    else if (existsSync(path)) warnings.push(`git inside goes without ${path}, which a sandbox can change`);
  }
  const settings = all.filter(({ key, file }) => !doubtful.has(file) || IDENTITY.includes(key));
  return { settings: withLfs(settings.flatMap(carry), all), patterns, sources: [...new Set(sources)], warnings };
}

/** A run can leave a repository that git refuses, and the user's name should come along even then. */
async function list(git: string | undefined, { env, home, workspace }: Host) {
  const attempt = (directory: string) => (git ? askGit(git, directory, env, home).catch(() => undefined) : []);
  const here = await attempt(workspace);
  const all = here ?? (await attempt('/'));
  const warnings = all
    ? []
    : ['git inside goes without your settings, since this fails: git config --list --show-scope'];
  return { all: all ?? [], warnings, isPartial: here === undefined };
}

/** Those that a sandbox can write or redirect, and all that they include. git lists a file right after its include. */
function doubtfulFiles(settings: HostSetting[], isHostile: (path: string) => boolean): Set<string> {
  const seen = new Set<string>();
  const doubtful = new Set<string>();
  for (const [index, { file }] of settings.entries()) {
    if (seen.has(file)) continue;
    seen.add(file);
    const before = settings[index - 1];
    if (isHostile(file) || (before && INCLUDE.test(before.key) && doubtful.has(before.file))) doubtful.add(file);
  }
  return doubtful;
}

/** The repository's files on which an `includeIf` depends. */
function conditionFiles(settings: HostSetting[], workspace: string, isPartial: boolean): string[] {
  const asks = (condition: string) => isPartial || settings.some(({ key }) => key.startsWith(`includeif.${condition}`));
  const own = gitDirectoryAt(workspace);
  if (own === undefined) return asks('') ? [join(workspace, '.git')] : [];
  const shared = own.replace(/\/worktrees\/[^/]+$/, '');
  return [...(asks('onbranch') ? [join(own, 'HEAD')] : []), ...(asks('hasconfig') ? [join(shared, 'config')] : [])];
}

function carry({ key, value }: Setting): Setting[] {
  const inside = key === 'core.editor' ? gitEditor(value ?? '') : portable(key, value ?? 'true');
  return inside === undefined ? [] : [{ key, value: value === undefined ? undefined : inside }];
}

/** Required, so that without git-lfs inside, git fails where it would otherwise commit the whole file. */
function withLfs(carried: Setting[], all: Setting[]): Setting[] {
  if (!all.some(({ key }) => key.startsWith('filter.lfs.'))) return carried;
  return [...LFS_FILTER, ...carried, { key: 'filter.lfs.required', value: 'true' }];
}
