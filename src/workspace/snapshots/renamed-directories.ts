import { isUnder, parentOf } from '../../system/names.ts';
import { type Comparison, isOthers } from './attribution.ts';
import { type Difference, isSame } from './compare.ts';

export interface Move {
  from: string;
  to: string;
}

/** A run can rename another user's directory, which an undo can neither empty nor make again as theirs. */
export function renamedOfOthers({ differences }: Comparison): Move[] {
  const theirs = differences.filter(({ before, after }) => !after && before?.kind === 'directory' && isOthers(before));
  if (theirs.length === 0) return [];
  const added = new Map(differences.filter(({ before }) => !before).map(({ path, after }) => [after?.inode, path]));
  return theirs.flatMap(({ path: to, before }) => {
    const from = before?.inode === undefined ? undefined : added.get(before.inode);
    // To give a directory another parent, one must be able to write in it.
    const isRenamed = from !== undefined && parentOf(from) === parentOf(to);
    return isRenamed && holdsTheSame(differences, { from, to }) ? { from, to } : [];
  });
}

function holdsTheSame(differences: Difference[], { from, to }: Move): boolean {
  const within = (top: string) => differences.filter(({ path }) => isUnder(path, top));
  const now = new Map(within(from).map(({ path, after }) => [path.slice(from.length), after]));
  const then = within(to);
  return then.length === now.size && then.every(({ path, before }) => isSame(before, now.get(path.slice(to.length))));
}
