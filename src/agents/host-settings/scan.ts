import { lstatSync, readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf } from '../../errors.ts';
import { isWithin } from '../../policy/paths.ts';
import { isTable, type Table } from '../../protocol/seed.ts';
import { ifPresent } from '../../system/files.ts';
import { realPath, waypoints } from '../../system/links.ts';
import type { Omission } from './clean.ts';
import { type HostLayout, IN_A_WORKSPACE, PRIVATE, refuseLink, refuseRoute } from './links.ts';

const MAX_FILE_BYTES = 64 * 2 ** 20;
const MAX_ENTRIES = 50_000;

export interface HostFile {
  /** Relative to the agent's directory. */
  name: string;
  path: string;
  stats: Stats;
}

/** Reads one agent's directory on the host, and keeps a list of what it would not or could not read. */
export class SettingsScan {
  readonly omissions: Omission[] = [];
  /** The directory as the user names it, and where it really is. */
  readonly named: string;
  readonly root: string;
  readonly #layout: HostLayout;
  /** Files that come along cleaned, and so must not come along whole under another name. */
  readonly #documents = new Set<string>();
  #entries = 0;

  constructor(directory: string, layout: HostLayout) {
    this.named = directory;
    this.root = realPath(directory);
    this.#layout = layout;
  }

  /** The names at the top of the directory. */
  names(): string[] {
    const names = ifPresent(() => readdirSync(this.root).sort()) ?? [];
    if (names.length === 0 || !this.#isWritable(this.named)) return names;
    return this.omit('everything', IN_A_WORKSPACE);
  }

  /** A settings file, empty when it is missing or refused. Undefined when it is broken. */
  document(path: string, parse: (text: string) => unknown): Table | undefined {
    const name = basename(path);
    try {
      const stats = ifPresent(() => statSync(path));
      if (stats === undefined) return {};
      const target = realPath(path);
      this.#documents.add(target);
      const link = { name, directory: this.root, tree: this.root, target };
      const linkRefusal = lstatSync(path).isSymbolicLink() ? refuseLink(link, this.#layout) : undefined;
      const why = this.#isWritable(path) ? IN_A_WORKSPACE : linkRefusal;
      if (why !== undefined) {
        this.omit(name, why);
        return {};
      }
      const value = stats.isFile() && stats.size <= MAX_FILE_BYTES ? parse(readFileSync(target, 'utf8')) : undefined;
      if (isTable(value)) return value;
    } catch {
      // A parser's message quotes the text, secrets and all.
    }
    this.omit(name, 'cannot be read or parsed, so the sandbox keeps what it had');
    return undefined;
  }

  /** Every file at or below one of the directory's entries. `only` narrows the entry's own children. */
  files(name: string, only?: string[]): HostFile[] {
    return this.#visit(name, join(this.root, name), this.root, [], only);
  }

  omit(what: string, why: string): [] {
    this.omissions.push({ what, why });
    return [];
  }

  #visit(name: string, at: string, tree: string, above: string[], only?: string[]): HostFile[] {
    if (++this.#entries > MAX_ENTRIES) return this.omit('the remaining files', `there are over ${MAX_ENTRIES}`);
    try {
      const own = lstatSync(at);
      const route = own.isSymbolicLink() ? waypoints(at) : [at];
      const path = route.at(-1) ?? at;
      const link = { name, directory: dirname(at), tree, target: path };
      const why =
        refuseRoute(route, this.#layout) ??
        (own.isSymbolicLink() ? refuseLink(link, this.#layout) : undefined) ??
        (this.#documents.has(path) ? PRIVATE : undefined);
      if (why !== undefined) return this.omit(name, why);

      const stats = own.isSymbolicLink() ? lstatSync(path) : own;
      if (stats.isFile())
        return stats.size > MAX_FILE_BYTES ? this.omit(name, 'is too large') : [{ name, path, stats }];
      if (!stats.isDirectory() || above.includes(path)) return this.omit(name, 'is a loop or a special file');
      // Each skill or plugin source is a tree of its own, and so is the far end of a link out of one.
      const inner = above.length < 2 || !isWithin(path, tree) ? path : tree;
      // A clone's settings can hold a token, and its history is large.
      const children = readdirSync(path).filter((child) => child !== '.git' && (only?.includes(child) ?? true));
      return children.flatMap((child) => this.#visit(`${name}/${child}`, join(path, child), inner, [...above, path]));
    } catch (error) {
      return this.omit(name, `cannot be read (${codeOf(error)})`);
    }
  }

  #isWritable(path: string): boolean {
    return refuseRoute(waypoints(path), this.#layout) === IN_A_WORKSPACE;
  }
}
