import { closeSync, constants, lstatSync, openSync, readlinkSync, readSync, type Stats } from 'node:fs';
import { join, relative } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { digest } from '../../system/digest.ts';
import { realPath } from '../../system/links.ts';
import { type FileState, MAX_JUDGED_BYTES, mayBeRisky, traitsOf } from './judge.ts';

/** A directory that a sandbox can write: the workspace, or a git directory outside it. */
export interface Tree {
  root: string;
  isGitDirectory: boolean;
}

export interface Mark {
  /** A digest, so that nothing of the file's content is stored. */
  id: string;
  what: string;
  why: string;
}

/** The name that a path is judged by. */
export function nameIn(tree: Tree, path: string): string {
  return tree.isGitDirectory ? `.git/${path}` : path;
}

/** Undefined for whatever reason it fails. */
export function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** What is risky about a path as it is now. A hook that links to a script in the tree has that script's marks too. */
export function marksOf(tree: Tree, path: string): Mark[] {
  const name = nameIn(tree, path);
  const script = linkedFile(tree, path);
  return [path, ...(script === undefined ? [] : [script])]
    .flatMap((file) => traitsOf(name, stateOf(join(tree.root, file)), tree.root))
    .map(({ substance, what, why }) => ({ id: digest(path, substance), what, why }));
}

/** Where a link with a risky name leads, if that is in the tree. */
export function linkedFile(tree: Tree, path: string): string | undefined {
  const whole = join(tree.root, path);
  if (!mayBeRisky(nameIn(tree, path)) || !statsOf(whole)?.isSymbolicLink()) return undefined;
  const end = endOf(whole);
  return end !== undefined && isWithin(end, tree.root) ? relative(tree.root, end) : undefined;
}

function stateOf(path: string): FileState | undefined {
  const stats = statsOf(path);
  if (!stats || stats.isDirectory()) return undefined;
  try {
    if (stats.isSymbolicLink()) {
      const leadsTo = endOf(path);
      return { kind: 'link', target: readlinkSync(path), ...(leadsTo === undefined ? {} : { leadsTo }) };
    }
    if (stats.isFile() && stats.size <= MAX_JUDGED_BYTES) {
      return { kind: 'file', content: read(path, stats.size), mode: stats.mode };
    }
  } catch {
    // The sandbox can take a file's permissions away. That is reported like a pipe in its place.
  }
  return { kind: 'unread', stamp: `${stats.ino} ${stats.ctimeMs}` };
}

/** Another run may swap the file for a pipe or a link meanwhile, or make it grow. */
function read(path: string, size: number): Buffer {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const buffer = Buffer.alloc(size);
    return buffer.subarray(0, readSync(fd, buffer, 0, size, 0));
  } finally {
    closeSync(fd);
  }
}

/** Undefined for a link that dangles or loops. */
function endOf(link: string): string | undefined {
  try {
    const end = realPath(link);
    return statsOf(end)?.isSymbolicLink() ? undefined : end;
  } catch {
    return undefined;
  }
}
