import { loadSettings } from '../../config/load.ts';
import { lockPath, type Paths } from '../../config/paths.ts';
import { changeSection } from '../../config/section-lists.ts';
import { type ListedRepository, parseListed, READ_ONLY } from '../../policy/github/access.ts';
import type { SandboxTarget } from '../../sandbox/target.ts';
import { withLock } from '../../system/lock.ts';
import { confirmedOrigin } from './origin.ts';

/** Lists a repository in the workspace's own section, and gives the file. Running sandboxes have yet to be refreshed. */
export function saveRepository(
  paths: Paths,
  { place, overrides }: SandboxTarget,
  wanted: ListedRepository,
): Promise<string> {
  const file = overrides.configFile ?? paths.configFile;
  return withLock(lockPath(paths, 'settings'), () => {
    const origin = confirmedOrigin(paths, place);
    const remove = loadSettings(paths, overrides, place).settings.github.repositories.filter((entry) => {
      const listed = parseListed(entry, origin);
      return listed?.name === wanted.name && listed.writable !== wanted.writable;
    });
    const add = [wanted.writable ? wanted.name : `${wanted.name}${READ_ONLY}`];
    changeSection(paths, place, overrides.configFile, { 'github.repositories': { add, remove } });
    return file;
  });
}
