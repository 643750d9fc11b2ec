import type { GitFiles } from './files.ts';
import { IndexTable } from './index-table.ts';

const MAX_BYTES = 512 * 1024 ** 2;

export interface IndexRead {
  table: IndexTable;
  /** Taken before the read, so that any later change shows. */
  stamp: string;
  /** In seconds. */
  modified: number;
}

/** Undefined if there is none. Throws if it is damaged. */
export function readEntries(files: GitFiles, idBytes: number, name = 'index'): IndexRead | undefined {
  const stamp = files.stamp(name);
  const modified = Number(files.stats(name)?.mtimeMs ?? 0n) / 1000;
  const bytes = files.read(name, MAX_BYTES);
  if (!bytes) return undefined;
  const table = IndexTable.parse(bytes, idBytes, (shared) => files.read(shared, MAX_BYTES));
  if (!table) throw new Error('the index is damaged');
  return { table, stamp, modified: Math.max(1, Math.floor(modified)) };
}
