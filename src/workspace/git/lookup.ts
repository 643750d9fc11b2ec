import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { dirname, relative } from 'node:path';
import { lineage } from '../../policy/paths.ts';
import { type Item, readTree } from '../held/trees.ts';
import { statusAt } from '../listing.ts';
import { type GitIndex, readIndex } from './index-file.ts';
import { gitDirectoryAt } from './worktree.ts';

const PATIENCE_MS = 5_000;
const MODES = { file: '100644', program: '100755', link: '120000' };
const MAX_SECRET_BYTES = 1 << 20;

/** Asks the user's own repositories about files in the workspace. Any failure is a no. */
export class Lookup {
  readonly #git: string | undefined;
  readonly #isClosed: (path: string) => boolean;
  readonly #inHistory = new Map<string, boolean>();

  /** `isClosed` tells the git directories that no run can write. */
  constructor(git: string | undefined, isClosed: (path: string) => boolean) {
    this.#git = git;
    this.#isClosed = isClosed;
  }

  /** Whether the file's content is an object there. Without `mayAsk`, only what has been found out counts. */
  isInHistory(path: string, mayAsk: boolean): boolean {
    const item = (statusAt(path)?.size ?? 0) <= MAX_SECRET_BYTES ? readTree(path).get('') : undefined;
    const ids = item ? blobIds(item.content) : [];
    const key = [path, ...ids].join(' ');
    if (mayAsk && !this.#inHistory.get(key)) {
      const answers = this.#ask(this.#checkoutOf(path)?.directory, ids);
      this.#inHistory.set(
        key,
        ids.some((id) => answers.includes(id)),
      );
    }
    return this.#inHistory.get(key) ?? false;
  }

  /** Whether the index has each with just this content. They lie in one checkout. */
  isCheckedOut(files: [path: string, item: Item][]): boolean {
    const checkout = this.#checkoutOf(files[0]?.[0] ?? '/');
    if (!checkout || files.some(([path]) => /[\r\n]/.test(path))) return false;
    const names = files.map(([path]) => `:0:${relative(checkout.root, path)}`);
    const answers = this.#ask(checkout.directory, names);
    return files.every(([, item], at) => blobIds(item.content).includes(answers[at] ?? ''));
  }

  /** Whether git on the host is in the middle of changing the checkout that holds `path`. */
  isChanging(path: string): boolean {
    const directory = this.#checkoutOf(path)?.directory;
    return directory !== undefined && statusAt(`${directory}/index.lock`) !== undefined;
  }

  #checkoutOf(path: string): { root: string; directory: string } | undefined {
    for (const root of lineage(dirname(path))) {
      const directory = gitDirectoryAt(root);
      if (directory && this.#isClosed(directory)) return { root, directory };
    }
    return undefined;
  }

  /** One line for each name: its id, if there is such an object. */
  #ask(directory: string | undefined, names: string[]): string[] {
    if (!this.#git || !directory) return [];
    const args = ['--git-dir', directory, '-c', 'core.fsmonitor=false', 'cat-file', '--batch-check=%(objectname)'];
    const env = { GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: 'none', GIT_NO_REPLACE_OBJECTS: '1' };
    const input = `${names.join('\n')}\n`;
    return (
      spawnSync(this.#git, args, { input, env, cwd: '/', timeout: PATIENCE_MS, encoding: 'utf8' }).stdout?.split(
        '\n',
      ) ?? []
    );
  }
}

/** Tells whether a file is in the index of its checkout. Each index is read once. */
export function indexReader(workspace: string): (path: string) => boolean {
  const indexes = new Map<string, GitIndex | undefined>();
  return (path) => {
    const root = lineage(dirname(path)).find(gitDirectoryAt) ?? workspace;
    if (!indexes.has(root)) indexes.set(root, readIndex(gitDirectoryAt(root) ?? root));
    const name = relative(root, path);
    return indexes.get(root)?.startingWith(name).includes(name) ?? false;
  };
}

/** Whether it is what git names by this mode and id. */
export function isBlob(item: Item | undefined, { mode, id }: { mode: string; id: string }): boolean {
  return item !== undefined && MODES[item.kind] === mode && blobIds(item.content).includes(id);
}

/** In both of git's formats. */
export function blobIds(content: Buffer): string[] {
  return ['sha1', 'sha256'].map((hash) =>
    createHash(hash).update(`blob ${content.length}\0`).update(content).digest('hex'),
  );
}
