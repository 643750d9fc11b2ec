import { childOf } from '../../system/names.ts';
import type { GitFiles } from './files.ts';

const MAX_DEPTH = 12;
const MAX_DIRECTORIES = 5000;

/** The git directories of a checkout's submodules, from the common one. A submodule's name may have slashes. */
export function modulesIn(files: GitFiles, entry: string): string[] {
  let left = MAX_DIRECTORIES;
  const below = (path: string, depth: number): string[] => {
    if (depth > MAX_DEPTH || left-- <= 0 || files.kind(path) !== 'directory') return [];
    if (depth > 0 && files.kind(`${path}/HEAD`) === 'file') return [path];
    return files.names(path).flatMap((name) => below(`${path}/${name}`, depth + 1));
  };
  return below(childOf(entry, 'modules'), 0);
}
