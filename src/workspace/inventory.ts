import { basename, dirname, join, relative } from 'node:path';
import { isWithin, lineage } from '../policy/paths.ts';
import { Patterns } from '../policy/patterns.ts';
import { isUnder } from '../system/names.ts';
import { identityAt, type ListingRules, statusAt } from './listing.ts';

/** Installed packages ship their authors' settings, which nothing acts on, in more directories than can be watched. */
const NOT_ENTERED = /(^|\/)(node_modules|site-packages|bower_components|\.pnpm-store|__pycache__)$/;
const IN_GIT_NOT_ENTERED = /(^|\/)\.git\/((objects|refs|logs|lfs)|.+\/objects\/[0-9a-f]{2})$/;
const GIT_MARK = /(^|\/)(\.git|head)$/i;
/** With a `HEAD`, one of these makes a directory a repository. */
const GIT_PART = /(^|\/)(objects|commondir)$/i;
const NOT_COPIED = /\/(\.git|node_modules)$/;

export interface GuardedSettings {
  workspace: string;
  hide: string[];
  hold: string[];
  /** Directories of which the sandbox has its own. */
  private: string[];
}

/** What is in a workspace that a run must not read or must not write. Paths are absolute. */
export interface Inventory {
  /** What has a hidden file's name. */
  secrets: string[];
  /** The outermost held files and directories. */
  held: string[];
  /** The exceptions within those. */
  openings: string[];
  /** Each `.git`, and each other directory that git takes for a repository. */
  repositories: string[];
  /** What is named in full, where no event would tell of it. */
  unwatched: string[];
}

/** Sorts a workspace's paths by name. A listing's rules take them from the root, and the rest take them whole. */
export class GuardedPaths implements ListingRules {
  /** Held beside the patterns: what git's settings name, and what held links lead to. */
  named: string[] = [];
  /** The identities of the hidden files, which a run can move into a held directory. */
  secrets: ReadonlySet<string | undefined> = new Set();
  readonly #settings: GuardedSettings;
  readonly #hide: Patterns;
  readonly #hold: Patterns;

  constructor(settings: GuardedSettings) {
    this.#settings = settings;
    this.#hide = new Patterns(settings.hide);
    this.#hold = new Patterns(settings.hold);
  }

  enters(path: string): boolean {
    return !NOT_ENTERED.test(path) && !IN_GIT_NOT_ENTERED.test(path) && !this.#settings.private.includes(path);
  }

  notes(path: string): boolean {
    return GIT_MARK.test(path) || this.#hold.verdict(path) !== undefined || this.#hide.coversFile(path);
  }

  /** Whether a change to it may change what must be held or hidden. */
  concerns(path: string): boolean {
    const whole = join(this.#settings.workspace, path);
    return (
      this.named.some((one) => isWithin(one, whole)) ||
      GIT_PART.test(path) ||
      this.notes(path) ||
      this.holderOf(whole) !== undefined
    );
  }

  isWatched(path: string): boolean {
    return isWithin(path, this.#settings.workspace) && lineage(this.#inner(path)).every((step) => this.enters(step));
  }

  isHidden(path: string): boolean {
    return isWithin(path, this.#settings.workspace) && this.#hide.coversFile(this.#inner(path));
  }

  /** Whether something that is held by its whole path lies below it. */
  leadsToHeld(path: string): boolean {
    const { workspace, hold } = this.#settings;
    return [...this.named, ...hold.map((entry) => join(workspace, entry))].some((one) => isWithin(one, path));
  }

  /** Whether the sandbox sees a directory of its own there. */
  isPrivate(path: string): boolean {
    const isOwn = this.#settings.private.some((directory) => isUnder(this.#inner(path), directory));
    return isOwn || this.holderOf(path) !== undefined;
  }

  holderOf(path: string): string | undefined {
    const { workspace } = this.#settings;
    if (!isWithin(path, workspace)) return undefined;
    const listed = this.#hold.holderOf(this.#inner(path));
    const holders = [...(listed ? [join(workspace, listed)] : []), ...this.named.filter((one) => isWithin(path, one))];
    return holders.sort()[0];
  }

  /** Within a held directory. */
  skips(path: string): boolean {
    return (
      NOT_COPIED.test(path) || this.isException(path) || (this.secrets.has(identityAt(path)) && !this.isHidden(path))
    );
  }

  isException(path: string): boolean {
    return this.#hold.verdict(this.#inner(path)) === false;
  }

  /** From a listing's notable paths. What a setting names in full is found wherever it is. */
  sort(found: Iterable<string>): Inventory {
    const { workspace, hide, hold, private: own } = this.#settings;
    const literal = [...hide, ...hold].filter((entry) => !/^!|\*/.test(entry));
    const paths = [...new Set([...found, ...literal])]
      .filter((path) => !own.some((directory) => isUnder(path, directory)))
      .map((path) => join(workspace, path))
      .sort();
    const isPlain = (path: string) => statusAt(path) !== undefined && !lineage(dirname(path)).some(isLink);
    const holders = paths.filter((path) => this.holderOf(path) === path && !this.named.includes(path));
    // A link on the way to what is named could lead anywhere, so it is held in its place.
    const named = this.named.map((path) => lineage(path).findLast(isLink) ?? path);
    const held = [...new Set([...holders, ...named.map((path) => this.holderOf(path) ?? path)])];
    const isOpening = (path: string) => !this.holderOf(path) && this.holderOf(dirname(path)) !== undefined;
    const isRepository = (path: string) => ['objects', 'commondir'].some((name) => statusAt(join(path, name)));
    const marks = paths.filter((path) => GIT_MARK.test(path));
    const repositories = marks.flatMap((path) => {
      if (basename(path).toLowerCase() === '.git') return path;
      return isRepository(dirname(path)) ? dirname(path) : [];
    });
    return {
      secrets: paths.filter((path) => this.isHidden(path)),
      held: held.filter(isPlain).sort(),
      openings: paths.filter((path) => isOpening(path) && isPlain(path) && !isLink(path)),
      repositories: [...new Set(repositories)].sort(),
      unwatched: [...paths, ...this.named].filter((path) => !this.isWatched(dirname(path))),
    };
  }

  #inner(path: string): string {
    return relative(this.#settings.workspace, path);
  }
}

function isLink(path: string): boolean {
  return statusAt(path)?.isSymbolicLink() ?? false;
}
