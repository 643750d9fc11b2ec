import type { SandboxFiles } from '../../sandbox/identity.ts';
import type { Tree } from '../../workspace/risks/inspect.ts';
import { risksIn } from '../../workspace/risks/survey.ts';
import { readInventory, recentRisks, type Watch, writeInventory } from './store.ts';

/** How many directory entries a sandbox's start waits for. */
const EFFORT = 100_000;

/** Notes what is risky already, so that a file which no baseline reads is still judged by what changed in it. */
export function takeInventory(files: SandboxFiles, trees: Tree[]): void {
  // The user may yet take out what a run added, and must hear if a run puts it back.
  const reported = new Set(recentRisks(files).flatMap(({ risks }) => risks.map(({ path }) => path)));
  const marks = trees.map((tree) => [
    tree.root,
    risksIn(tree, EFFORT).flatMap(({ path, id }) => (reported.has(path) ? [] : id)),
  ]);
  writeInventory(files, { version: 1, taken: new Date().toISOString(), marks: Object.fromEntries(marks) });
}

/** Tells whether a mark is older than a run. Most runs never ask, so the inventory is read on demand. */
export function predates(files: SandboxFiles, { started }: Watch, root: string): (id: string) => boolean {
  let ids: Set<string> | undefined;
  const read = (): string[] => {
    const inventory = readInventory(files);
    // A later one holds the run's own changes.
    return inventory && inventory.taken <= started ? (inventory.marks[root] ?? []) : [];
  };
  return (id) => {
    ids ??= new Set(read());
    return ids.has(id);
  };
}
