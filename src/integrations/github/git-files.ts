import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Place } from '../../config/load.ts';
import { expandHome } from '../../config/paths.ts';
import type { HostEnvironment } from '../../policy/environment.ts';
import { parseGitConfig } from '../../workspace/risks/git-config.ts';

/** A setting of git's, with its section and name in lower case: `remote.origin.url`. */
export type GitSetting = [key: string, value: string];

const MAX_BYTES = 256 * 1024;

/** The repository's own settings, which a sandbox can write. git is not asked, since they can make it run programs. */
export function repositorySettings({ workspace, repository }: Place): GitSetting[] {
  const files = [join(repository ?? workspace, '.git/config'), ...(repository ? [join(repository, 'config')] : [])];
  return files.map((file) => readSettings(file, constants.O_NOFOLLOW)).find(({ length }) => length > 0) ?? [];
}

/** The user's global settings, with the files that they include without a condition. */
export function globalSettings(env: HostEnvironment, home: string): GitSetting[] {
  const usual = [join(env.XDG_CONFIG_HOME || join(home, '.config'), 'git/config'), join(home, '.gitconfig')];
  return (env.GIT_CONFIG_GLOBAL ? [env.GIT_CONFIG_GLOBAL] : usual).flatMap((file) =>
    readSettings(file).flatMap(([key, value]): GitSetting[] =>
      key === 'include.path' ? readSettings(resolve(dirname(file), expandHome(value, home))) : [[key, value]],
    ),
  );
}

/** Only a small, ordinary file, checked after it is open: a pipe in its place would hang the host. */
function readSettings(path: string, flags = 0): GitSetting[] {
  let fd: number | undefined;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | flags);
    const stats = fstatSync(fd);
    if (!stats.isFile() || stats.size > MAX_BYTES) return [];
    const bytes = Buffer.alloc(stats.size);
    return parseGitConfig(bytes.toString('utf8', 0, readSync(fd, bytes))).map(
      ({ section, subsection, name, value }) => [
        subsection === undefined ? `${section}.${name}` : `${section}.${subsection}.${name}`,
        value,
      ],
    );
  } catch {
    return [];
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
