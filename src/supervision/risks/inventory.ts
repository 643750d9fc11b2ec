import { join, relative, resolve } from 'node:path';
import type { SandboxFiles } from '../../sandbox/identity.ts';
import { linkedFile, statsOf, type Tree } from '../../workspace/risks/inspect.ts';
import { risksIn } from '../../workspace/risks/survey.ts';
import { type Inventory, readInventory, recentRisks, type Watch, writeInventory } from './store.ts';

/** How many directory entries a sandbox's start waits for. */
const EFFORT = 100_000;

/** Notes what is risky already, so that a file which no baseline reads is still judged by what changed in it. */
export function takeInventory(files: SandboxFiles, trees: Tree[]): void {
  // The user may yet take out what a run added, and must hear if a run puts it back.
  const reported = new Set(recentRisks(files).flatMap(({ risks }) => risks.map(({ path }) => path)));
  const inventory: Required<Inventory> = { version: 1, taken: '', marks: {}, stamps: {} };
  for (const tree of trees) {
    const { root } = tree;
    const risks = risksIn(tree, EFFORT).filter(({ path }) => !reported.has(path));
    const paths = new Set(risks.map(({ path }) => relative(root, resolve(root, path))));
    inventory.marks[root] = risks.map(({ id }) => id);
    inventory.stamps[root] = [...paths].map((path) => [path, stampOf(tree, path)]);
  }
  writeInventory(files, { ...inventory, taken: new Date().toISOString() });
}

/** The files that the inventory is out of date on. A baseline must read them, or a run could put back what has gone. */
export function outdatedPaths(files: SandboxFiles, tree: Tree): string[] {
  const stamps = readInventory(files)?.stamps?.[tree.root] ?? [];
  return stamps.flatMap(([path, stamp]) => (stampOf(tree, path) === stamp ? [] : path));
}

/** Tells whether a mark is older than a run. Most runs never ask, so the marks are read on demand. */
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

function stampOf(tree: Tree, path: string): string {
  const statuses = [path, linkedFile(tree, path) ?? []].flat().map((file) => statsOf(join(tree.root, file)));
  return statuses.map((stats) => stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`).join();
}
