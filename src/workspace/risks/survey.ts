import { type Dirent, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { digest } from '../../system/digest.ts';
import { ifPresent } from '../../system/files.ts';
import { childOf } from '../../system/names.ts';
import type { Listing } from '../listing.ts';
import { type Baseline, MAX_REMEMBERED } from './baseline.ts';
import { linkedFile, type Mark, marksOf, nameIn, type Tree } from './inspect.ts';
import { mayBeRisky, type Risk } from './judge.ts';
import { touchesSince } from './touched.ts';

/** What opening a directory or following a link costs, counted in directory entries. */
const CALL_EFFORT = 10;
const MAX_PATH = process.platform === 'darwin' ? 1024 : 4096;
export const UNSEEN = { what: 'place that lea could not look into', why: 'it may hide hooks or settings' };

export interface Survey {
  risks: (Risk & { id: string })[];
  isComplete: boolean;
  /** The shallowest paths that the next baseline should read. */
  notable: string[];
}

export interface SurveyOptions {
  /** Whether a mark was there before. It is asked only of a file that the baseline did not read. */
  wasThere?(id: string): boolean;
  /** The name of directories to leave out. */
  skipped?: string;
  /** Spares reading a directory that has not changed. */
  remember?: Listing['remember'] | undefined;
}

/** Finds the risky changes since a baseline: in its own paths first, then level by level until `effort` is spent. */
export function survey(baseline: Baseline, effort = Number.POSITIVE_INFINITY, options: SurveyOptions = {}): Survey {
  const { root, isGitDirectory } = baseline;
  const known = new Map(baseline.files);
  const { isWritten, isMoved } = touchesSince(baseline);
  const risks: Survey['risks'] = [];
  const notable: string[] = [];
  const add = (path: string, marks: Mark[]) => {
    for (const mark of marks) risks.push({ ...mark, path: isGitDirectory ? join(root, path) : path || '.' });
  };
  const isTouched = (path: string | undefined) => path !== undefined && (isWritten(path) || isMoved(dirname(path)));
  const addUnseen = (path: string) => add(path, [{ id: digest(path), ...UNSEEN }]);

  for (const [path, ids] of known) {
    const before = new Set(ids);
    add(
      path,
      marksOf(baseline, path).filter(({ id }) => !before.has(id)),
    );
  }
  let left = effort;
  const isNamedFile = (directory: string, entry: Dirent) =>
    !entry.isDirectory() && mayBeRisky(nameIn(baseline, childOf(directory, entry.name)));
  const read = (directory: string) => {
    const all = entriesOf(join(root, directory));
    left -= CALL_EFFORT + (all?.length ?? 0);
    return all?.filter((entry) => entry.isDirectory() || entry.isSymbolicLink() || isNamedFile(directory, entry));
  };
  const queue = [''];
  for (const directory of queue) {
    const entries = options.remember ? options.remember(directory, () => read(directory)) : read(directory);
    if (left < 0 && directory !== '') return { risks, notable, isComplete: false };
    if (!entries && (isTouched(directory) || isMoved(directory || '.'))) addUnseen(directory);
    for (const entry of entries ?? []) {
      if (left < 0) return { risks, notable, isComplete: false };
      const path = childOf(directory, entry.name);
      const isNamed = isNamedFile(directory, entry);
      // A name that is not UTF-8 comes back altered, and would seem to be gone, as would a path that is too long.
      if (entry.name.includes('\ufffd') || Buffer.byteLength(`${root}/${path}`) >= MAX_PATH) {
        if (isTouched(path) || isWritten(dirname(path))) addUnseen(path);
      } else if (entry.isDirectory()) {
        if (entry.name !== options.skipped) queue.push(path);
      } else {
        left -= CALL_EFFORT;
        if (isNamed && notable.length < MAX_REMEMBERED && !path.includes('node_modules/')) notable.push(path);
        if (!known.has(path) && (isTouched(path) || isTouched(linkedFile(baseline, path)))) {
          add(
            path,
            marksOf(baseline, path).filter(({ id }) => !options.wasThere?.(id)),
          );
        }
      }
    }
  }
  return { risks, notable, isComplete: true };
}

/** All that is risky in a tree now, as far as `effort` reaches. Installed packages would use that up. */
export function risksIn(tree: Tree, effort: number): Survey['risks'] {
  return survey({ ...tree, since: 0, files: [], directories: [] }, effort, { skipped: 'node_modules' }).risks;
}

/** Undefined for a directory that is closed to lea, or lies too deep to name. */
function entriesOf(directory: string): Dirent[] | undefined {
  try {
    // Through `.`, since one that may be listed but not entered would hide its files' content.
    return ifPresent(() => readdirSync(`${directory}/.`, { withFileTypes: true })) ?? [];
  } catch {
    return undefined;
  }
}
