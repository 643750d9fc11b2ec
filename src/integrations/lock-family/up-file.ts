import { createHash } from 'node:crypto';
import { closeSync, constants, fstatSync, lstatSync, openSync, readSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf, messageOf } from '../../errors.ts';
import { type Family, type Listing, LOCK_FAMILY, upSchema } from '../../policy/locks.ts';
import { parseStored } from '../../system/files.ts';

const MOST_BYTES = 1024 ** 2;

export function familyOf(workspace: string): Family {
  return { workspace, project: `lockfamily-${createHash('sha256').update(workspace).digest('hex').slice(0, 8)}` };
}

/** What up.json lists, or why it is ignored. */
export function readUpFile({ workspace, project }: Family, uid: number): { listing: Listing } | { problem: string } {
  const path = join(workspace, LOCK_FAMILY, 'up.json');
  try {
    const up = parseStored(readOwnFile(path, uid), upSchema);
    if (!up) throw new Error('it is not a list of locks in format 1');
    if (up.workspace !== workspace || up.project !== project) throw new Error('it names another workspace');
    return { listing: up.locks };
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return { problem: `no lock gets a socket, since there is no ${path}` };
    const why = codeOf(error) === 'ELOOP' ? 'it is a link' : messageOf(error);
    return { problem: `no lock gets a socket: ${path} is ignored, since ${why}` };
  }
}

/** What is checked is the open file, which nobody can swap. Without O_NONBLOCK, opening a FIFO would wait for ever. */
function readOwnFile(path: string, uid: number): string {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const [file, directory] = [fstatSync(fd), lstatSync(dirname(path))];
    if (!file.isFile()) throw new Error('it is not a file');
    if (file.nlink > 1 || !directory.isDirectory()) throw new Error('it is a link');
    if (!isOwn(file, uid)) throw new Error('others can write it');
    if (!isOwn(directory, uid)) throw new Error('others can write its directory');
    if (file.size > MOST_BYTES) throw new Error('it is larger than 1 MiB');
    const content = Buffer.alloc(file.size);
    return content.toString('utf8', 0, readSync(fd, content));
  } finally {
    closeSync(fd);
  }
}

function isOwn(stats: Stats, uid: number): boolean {
  return stats.uid === uid && (stats.mode & 0o022) === 0;
}
