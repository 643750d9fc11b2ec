import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { Place } from '../../config/load.ts';
import { pairOf } from '../../workspace/git/config-text.ts';
import { parseGitConfig } from '../../workspace/risks/git-config.ts';

/** A setting of git's, with its section and name in lower case: `remote.origin.url`. */
export type GitSetting = [key: string, value: string];

const MAX_BYTES = 256 * 1024;

/** The repository's own settings, which a sandbox can write. git is not asked, since they can make it run programs. */
export function repositorySettings({ workspace, repository }: Place): GitSetting[] {
  const files = [join(repository ?? workspace, '.git/config'), ...(repository ? [join(repository, 'config')] : [])];
  return files.map(readSettings).find(({ length }) => length > 0) ?? [];
}

/** Only a small, ordinary file, checked after it is open: a pipe in its place would hang the host. */
function readSettings(path: string): GitSetting[] {
  let fd: number | undefined;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | constants.O_NOFOLLOW);
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > MAX_BYTES) return [];
    const bytes = Buffer.alloc(stats.size);
    return parseGitConfig(bytes.toString('utf8', 0, readSync(fd, bytes))).map(pairOf);
  } catch {
    return [];
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
