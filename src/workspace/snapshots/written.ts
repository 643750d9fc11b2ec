import { lstatSync } from 'node:fs';
import { childOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST } from '../../system/pinned.ts';
import { pacer } from '../../system/waiting.ts';
import { listStatuses, type Status } from './status.ts';

/**
 * Undefined if nothing in a directory has changed since a time, going by change times, which no program can set.
 * Otherwise the names of its entries that have, which are none if one was only deleted.
 */
export async function writtenSince(root: string, directory: string, time: number): Promise<string[] | undefined> {
  const breathe = pacer();
  const list = (path: string) =>
    ifReachable(() => inDirectory(root, path, LIST, (handle) => listStatuses(handle, path)));
  const hasChanged = async (parent: string, entry: Status) => {
    const pending = [{ parent, status: entry }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (next.status.ctimeMs >= time) return true;
      if (next.status.kind !== 'directory') continue;
      const path = childOf(next.parent, next.status.name);
      for (const status of list(path) ?? []) pending.push({ parent: path, status });
      await breathe();
    }
    return false;
  };

  const written: string[] = [];
  for (const entry of list(directory) ?? []) if (await hasChanged(directory, entry)) written.push(entry.name);
  if (written.length > 0) return written.sort();
  const own = ifReachable(() => inDirectory(root, directory, LIST, (handle) => lstatSync(`${handle}/.`)));
  return own && own.ctimeMs >= time ? [] : undefined;
}
