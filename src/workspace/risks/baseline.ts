import { opendirSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { lineage } from '../../policy/paths.ts';
import { marksOf, nameIn, statsOf, type Tree } from './inspect.ts';
import { mayBeRisky } from './judge.ts';
import { holdsRiskyFiles } from './kinds.ts';

/** These bound the work before a run, whatever the size of the tree. */
export const MAX_REMEMBERED = 200;
const MAX_GLANCED = 400;
/** File times come from a coarser clock than Date's, which lags by up to a tick. */
const TICK_MS = 10;
const ALWAYS = ['.git', '.git/config', '.mcp.json', '.envrc', 'package.json'];

export const baselineSchema = z.object({
  root: z.string(),
  isGitDirectory: z.boolean(),
  since: z.number(),
  /** The paths that were read, each with the ids of its marks. */
  files: z.array(z.tuple([z.string(), z.array(z.string())])),
  /** The inodes of the directories that were seen. */
  directories: z.array(z.tuple([z.string(), z.number()])),
});

/** What is known of a tree before a run. */
export type Baseline = z.infer<typeof baselineSchema>;

/** Reads the usual places, the `remembered` paths that an earlier walk came upon, and all that are `outdated`. */
export function takeBaseline(tree: Tree, remembered: string[], outdated: string[] = []): Baseline {
  const since = Date.now() - TICK_MS;
  const usual = tree.isGitDirectory ? ['config'] : ALWAYS;
  const files = new Set([...usual, ...remembered.slice(0, MAX_REMEMBERED), ...outdated]);
  const directories = new Set([...files].flatMap((path) => lineage(path).slice(1, -1)));
  const queue = [''];
  let left = MAX_GLANCED;
  for (const directory of queue) {
    for (const entry of firstEntries(join(tree.root, directory), left)) {
      left--;
      const path = join(directory, entry.name);
      const name = nameIn(tree, path);
      if (entry.isDirectory()) {
        directories.add(path);
        if (holdsRiskyFiles(name)) queue.push(path);
      } else if (entry.isSymbolicLink() || mayBeRisky(name)) files.add(path);
    }
  }
  return {
    ...tree,
    since,
    files: [...files].map((path) => [path, marksOf(tree, path).map(({ id }) => id)]),
    directories: [...directories].map((path) => [path, statsOf(join(tree.root, path))?.ino ?? -1]),
  };
}

function firstEntries(path: string, count: number) {
  const entries = [];
  try {
    const directory = opendirSync(path);
    try {
      for (let entry = directory.readSync(); entry && entries.length < count; entry = directory.readSync()) {
        entries.push(entry);
      }
    } finally {
      directory.closeSync();
    }
  } catch {
    // A shorter baseline means more reports, never fewer.
  }
  return entries;
}
