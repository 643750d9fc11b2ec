import { join, relative } from 'node:path';
import { parseSettings } from './config-text.ts';
import { GitFiles } from './files.ts';
import { type Git, type GitProgram, gitIn } from './host-git.ts';
import { borrowedPath, keyOf, type Layout, outermost, privatePath, type Repository } from './repository.ts';

export interface CarrierOptions extends GitProgram {
  workspace: string;
  /** This sandbox's state for git, with links resolved. */
  directory: string;
  /** State that all sandboxes share. */
  ledgers: string;
  isHeld(path: string): boolean;
  isHidden(path: string): boolean;
  /** Whether the user's own held file has just this content. */
  isOnHost?(path: string, blob: { mode: string; id: string }): boolean;
  /** Whether a held path could lie below this one, so that a link here would decide its content. */
  leadsToHeld?(path: string): boolean;
  /** Whether the sandbox sees a directory of its own at this path, and not the user's. */
  isPrivate?(path: string): boolean;
  /** What git inside is to ignore: empty files that are there only because something is mounted. */
  ignored?(): string[];
}

/** One repository: the user's git directory, and the sandbox's. */
export interface Sides {
  options: CarrierOptions;
  repository: Repository;
  host: GitFiles;
  own: GitFiles;
  /** Object stores that the sandbox has borrowed, and that may have outlasted the user's own. */
  pinned?: GitFiles[];
  /** Where its base is kept. No sandbox sees it. */
  state: string;
  /** Tells this sandbox from others that share the repository. */
  tag: string;
  /** The lines by which the private directory borrows objects. There are none until those are mounted. */
  alternates: string[];
  idBytes: number;
  usesTables: boolean;
  isPartial: boolean;
  /** git in the user's repository, as one of its checkouts. */
  git(entry?: string): Git;
}

export function sidesOf(options: CarrierOptions, layout: Layout, repository: Repository): Sides {
  const { common, objects, withLfs } = repository;
  const tag = keyOf(options.directory).slice(0, 8);
  const host = new GitFiles(common, tag);
  const settings = parseSettings(host.text('config') ?? '');
  const seenAt = (path: string) => join(outermost(layout, common), borrowedPath(path));
  return {
    options,
    repository,
    host,
    own: new GitFiles(privatePath(layout, options.directory, common), tag),
    state: stateOf(options, common),
    tag,
    // git-lfs understands only an absolute line.
    alternates: [...objects.map((path) => relative(join(common, 'objects'), seenAt(path))), ...withLfs.map(seenAt)],
    idBytes: settings.get('extensions.objectformat')?.at(-1) === 'sha256' ? 32 : 20,
    usesTables: settings.get('extensions.refstorage')?.at(-1) === 'reftable',
    isPartial: [...settings.keys()].some((key) => /^(extensions\.partialclone|remote\..*\.promisor)$/.test(key)),
    git: (entry = '') => gitIn(options, join(common, entry)),
  };
}

export function stateOf({ directory }: CarrierOptions, common: string): string {
  return join(directory, 'bases', keyOf(common));
}

/** The least that makes a repository of one object format. */
export function formatSettingsFor(idBytes: number): [string, string][] {
  const format: [string, string][] = idBytes === 32 ? [['extensions.objectformat', 'sha256']] : [];
  return [['core.repositoryformatversion', String(format.length)], ...format];
}
