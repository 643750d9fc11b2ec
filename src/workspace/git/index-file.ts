import { closeSync, constants, fstatSync, lstatSync, openSync, readSync } from 'node:fs';
import { lineage, native } from '../../system/names.ts';
import { decodePath, encodePath, unlessDamaged } from './encoding.ts';
import { expandBitmap, type IndexFile, type Names, parseIndex } from './index-format.ts';

// git's index is read as data, since git itself would obey the repository's settings.

const MAX_BYTES = 512 * 1024 ** 2;

/** A sparse index names a directory without saying what is in it. Each question errs there in its own way. */
export interface GitIndex {
  /** Whether a path may be tracked, as anything in a sparse directory may be. */
  has(path: string): boolean;
  /** Whether anything at or below a directory may be tracked. */
  hasUnder(directory: string): boolean;
  /** The paths that are surely tracked: none in a sparse directory. */
  startingWith(prefix: string): string[];
}

/** A split index has two of these, and any other has one. */
interface Part {
  names: Names;
  deleted?: Uint8Array;
}

/** A missing index is empty. One that cannot be understood gives undefined. */
export function readIndex(gitDirectory: string): GitIndex | undefined {
  const bytes = readPlainFile(gitDirectory, 'index');
  if (bytes === 'missing') return indexOver([], false);
  const own = parse(bytes);
  if (!own?.shared) return own && indexOver([own], own.isSparse);
  const { checksum, deletions } = own.shared;
  const shared = parse(readPlainFile(gitDirectory, `sharedindex.${checksum}`));
  if (shared?.checksum !== checksum || shared.shared) return undefined;
  const deleted = unlessDamaged(() => expandBitmap(deletions, shared.names.count));
  return deleted && indexOver([own, { names: shared.names, deleted }], own.isSparse || shared.isSparse);
}

function parse(bytes: Buffer | string): IndexFile | undefined {
  return typeof bytes === 'string' ? undefined : parseIndex(bytes);
}

function indexOver(parts: Part[], isSparse: boolean): GitIndex {
  const firsts = (prefix: string) => parts.flatMap((part) => namesIn(part, prefix, 1));
  const isListed = (path: string) => firsts(encodePath(path)).includes(encodePath(path));
  const has = (path: string) => isListed(path) || (isSparse && lineage(path).some((above) => isListed(`${above}/`)));
  return {
    has,
    hasUnder: (directory) => firsts(directory === '' ? '' : encodePath(`${directory}/`)).length > 0 || has(directory),
    startingWith(prefix) {
      // A path in conflict has an entry for each side.
      const names = new Set(parts.flatMap((part) => namesIn(part, encodePath(prefix), Infinity)));
      return [...names]
        .filter((name) => !name.endsWith('/') && !name.includes('\0'))
        .sort()
        .map(decodePath);
    },
  };
}

function namesIn({ names, deleted }: Part, prefix: string, most: number): string[] {
  const found: string[] = [];
  // No name is before this but the empty one, which only stands for an entry of the shared index.
  for (let row = names.seek(prefix || '\x01'); row < names.count && found.length < most; row++) {
    if (deleted) row = deleted.indexOf(0, row);
    const name = row < 0 ? undefined : names.at(row);
    if (!name?.startsWith(prefix)) break;
    found.push(name);
  }
  return found;
}

function readPlainFile(directory: string, name: string): Buffer | 'missing' | 'unreadable' {
  const path = native(`${directory}/${name}`);
  let fd: number | undefined;
  try {
    // To open a device is already to use it.
    if (!lstatSync(native(directory)).isDirectory() || !lstatSync(path).isFile()) return 'unreadable';
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > MAX_BYTES) return 'unreadable';
    const bytes = Buffer.allocUnsafe(stats.size);
    return readSync(fd, bytes) === stats.size ? bytes : 'unreadable';
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'missing' : 'unreadable';
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
