import {
  copyFileSync,
  existsSync,
  lstatSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Table } from '../protocol/seed.ts';
import { replaceFile } from './documents.ts';

/** Links each entry of `source` into `target`, and gives the links. What the sandbox made there stays. */
export function linkEntries(source: string, target: string): string[] {
  return namesIn(source).flatMap((name) => {
    const [from, to] = [join(source, name), join(target, name)];
    const ours = lstatSync(to, { throwIfNoEntry: false });
    if (ours?.isDirectory() && lstatSync(from).isDirectory()) return linkEntries(from, to);
    if (ours?.isSymbolicLink() && readlinkSync(to) === from) return to;
    if (ours) renameSync(to, `${to}.sandbox`);
    replaceFile(to, (draft) => symlinkSync(from, draft));
    return to;
  });
}

export function removeIfDangling(link: string): void {
  if (!existsSync(link) && lstatSync(link, { throwIfNoEntry: false })) unlinkSync(link);
}

/** Copies or removes the files on which two indexes differ, and leaves the others as the sandbox has them. */
export function copyChanges(source: string, target: string, before: Table, after: Table): void {
  for (const name of Object.keys(before)) {
    if (!(name in after)) rmSync(join(target, name), { recursive: true, force: true });
  }
  for (const name of Object.keys(after)) {
    if (before[name] !== after[name])
      replaceFile(join(target, name), (draft) => copyFileSync(join(source, name), draft));
  }
}

function namesIn(directory: string): string[] {
  return existsSync(directory) ? readdirSync(directory) : [];
}
