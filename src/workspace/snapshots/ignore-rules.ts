import { join, relative } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { lineage as directoriesAbove } from '../../policy/paths.ts';
import { childOf, lineage, nameOf, parentOf } from '../../system/names.ts';
import { readAdvice } from '../../system/pinned.ts';
import { type GitIndex, readIndex } from '../git/index-file.ts';
import { gitDirectoryAt } from '../git/worktree.ts';

const MAX_BYTES = 1 << 20;
/** Matching takes time that grows with the power of a pattern's stars. Without the rule, more is covered. */
const MAX_STARS = 4;
/** A longer one may be too much for a regular expression. */
const MAX_LENGTH = 1_000;

export interface IgnoreOptions {
  /** The patterns to keep to, by directory, whatever .gitignore says now. */
  fixed?: [string, string][] | undefined;
  /** By directory, in place of `.git/info/exclude`. */
  excludes?: [string, string[]][];
  /** In place of where a checkout's `.git` leads. */
  gitDirectoryOf?(root: string): string | undefined;
}

/** What git would say of the paths in a workspace: which it ignores, and which it tracks. */
export class IgnoreRules {
  /** By directory. */
  readonly patterns: Map<string, string>;
  readonly #root: string;
  readonly #isFixed: boolean;
  readonly #excludes: Map<string, string[]> | undefined;
  readonly #gitDirectoryOf: typeof gitDirectoryAt;
  readonly #matchers = new Map<string, Ignore>();
  readonly #repositories = new Set<string>();
  readonly #indexes = new Map<string, GitIndex | undefined>();

  constructor(root: string, { fixed, excludes, gitDirectoryOf = gitDirectoryAt }: IgnoreOptions = {}) {
    this.#excludes = excludes && new Map(excludes);
    this.#gitDirectoryOf = gitDirectoryOf;
    this.#root = root;
    this.#isFixed = fixed !== undefined;
    this.patterns = new Map(fixed);
    const enclosing = directoriesAbove(root).find((directory) => gitDirectoryOf(directory) !== undefined);
    if (enclosing !== undefined) this.#repositories.add(enclosing);
  }

  /** To be told of each directory before it is asked about what is in it. */
  enter(directory: string, names: string[]): void {
    const sources = names.includes('.gitignore') ? ['.gitignore'] : [];
    if (names.includes('.git')) {
      this.#repositories.add(join(this.#root, directory));
      if (!this.#excludes) sources.unshift('.git/info/exclude');
    }
    const read = this.#isFixed ? [] : sources.flatMap((name) => this.#read(childOf(directory, name)));
    const patterns = [...(this.#excludes?.get(directory) ?? []), ...read];
    if (patterns.length > 0) this.patterns.set(directory, patterns.join('\n'));
  }

  /** The nearest rule that speaks decides, as in git. A directory's path ends in a slash. */
  matches(path: string, suffix: '' | '/'): boolean {
    // The matcher takes a name of dots alone for a relative path, and throws.
    if (this.patterns.size === 0 || /(^|\/)\.+(\/|$)/.test(path) || nameOf(path) === '.git') return false;
    for (const directory of lineage(parentOf(path))) {
      const verdict = this.#matcher(directory)?.test(path.slice(directory ? directory.length + 1 : 0) + suffix);
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
    }
    return false;
  }

  /** As virtual environments and many caches do. */
  ignoresItself(directory: string): boolean {
    return !this.#isFixed && this.#read(childOf(directory, '.gitignore')).includes('*');
  }

  /** Whether git tracks a path or anything below it. Undefined when the index cannot be read. */
  isTracked(path: string): boolean | undefined {
    const whole = join(this.#root, path);
    const repository = directoriesAbove(whole)
      .slice(1)
      .find((directory) => this.#repositories.has(directory));
    if (repository === undefined) return false;
    if (!this.#indexes.has(repository)) {
      const gitDirectory = this.#gitDirectoryOf(repository);
      this.#indexes.set(repository, gitDirectory === undefined ? undefined : readIndex(gitDirectory));
    }
    return this.#indexes.get(repository)?.hasUnder(relative(repository, whole));
  }

  #read(path: string): string[] {
    return readPatterns(this.#root, path);
  }

  #matcher(directory: string): Ignore | undefined {
    const text = this.patterns.get(directory);
    if (text !== undefined && !this.#matchers.has(directory)) {
      this.#matchers.set(directory, ignore({ ignorecase: false }).add(text));
    }
    return this.#matchers.get(directory);
  }
}

/** Of a file in the form of .gitignore. */
export function readPatterns(root: string, path: string): string[] {
  return patternsIn(readAdvice(root, path, MAX_BYTES));
}

export function patternsIn(bytes: Buffer): string[] {
  return new TextDecoder()
    .decode(bytes)
    .split(/\r?\n/)
    .filter((line) => /^[^#]/.test(line) && line.length <= MAX_LENGTH && line.split(/\*+/).length <= MAX_STARS + 1);
}
