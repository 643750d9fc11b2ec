import { lstatSync, readlinkSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { codeOf, messageOf } from '../../errors.ts';
import { digest } from '../../system/digest.ts';
import { ifPresent } from '../../system/files.ts';
import { childOf, lineage, nameOf, native, parentOf } from '../../system/names.ts';
import { ifReachable, inDirectory, LIST, WRITE, withFile } from '../../system/pinned.ts';
import { GitFiles } from '../git/files.ts';
import { LARGEST } from '../snapshots/coverage.ts';
import type { Entry } from '../snapshots/format.ts';
import type { Objects } from '../snapshots/objects.ts';
import { writeDraft } from '../snapshots/restore.ts';
import { statusIn } from '../snapshots/status.ts';
import { DRAFT } from '../snapshots/undo-plan.ts';
import { type Edit, isProgram, isSameFile } from './trees.ts';

/** `other` is a pipe or the like, or a file that lea cannot read or copy. */
export type Found = Entry | 'directory' | 'other' | undefined;

export interface Failure {
  path: string;
  reason: string;
}

/** The checkout or a task's copy, one path at a time. A run may be at work there, so no link is followed. */
export class Files {
  readonly #root: string;
  readonly #objects: Objects;
  readonly #plain: GitFiles;

  constructor(root: string, objects: Objects) {
    this.#root = root;
    this.#objects = objects;
    this.#plain = new GitFiles(root);
  }

  /** A file's content is stored. Nothing is found by way of a link. */
  at(path: string): Found {
    const read = (directory: string): Found => {
      const status = statusIn(directory, nameOf(path));
      if (!status || status.kind === 'directory') return status && 'directory';
      const { name, kind, mode, uid, gid, size, ctimeMs: changed } = status;
      if (kind === 'special' || size > LARGEST) return 'other';
      const content = ifReachable(() =>
        kind === 'link'
          ? this.#objects.put(readlinkSync(native(`${directory}/${name}`), 'buffer'))
          : withFile(directory, name, (fd, stats) => this.#objects.putFile(fd, stats.size)),
      );
      return content ? { name, kind, mode, uid, gid, size, changed, content } : 'other';
    };
    return ifReachable(() => inDirectory(this.#root, parentOf(path), LIST, read));
  }

  /** All below a directory that is no directory itself. */
  below(path: string): string[] {
    return this.#plain.walk(path);
  }

  /**
   * Gives each path its `after`, if it still has its `before`. Every file is replaced whole, and doing it all again
   * finishes what was cut short.
   */
  write(edits: Edit[]): Failure[] {
    const deletionsFirst = edits.toSorted((one, other) => Number(!!one.after) - Number(!!other.after));
    return deletionsFirst.flatMap((edit) => {
      try {
        return this.#write(edit) ? [] : { path: edit.path, reason: 'it has changed meanwhile' };
      } catch (error) {
        return { path: edit.path, reason: codeOf(error) ?? messageOf(error) };
      }
    });
  }

  #write({ path, before, after }: Edit): boolean {
    if (after) this.#plain.removeIfEmpty(path);
    const found = this.at(path);
    if (typeof found === 'string') return found === 'directory' && !after;
    if (isSameFile(found, after)) return true;
    if (!isSameFile(found, before)) return false;
    if (after) this.#plain.makeDirectory(parentOf(path));
    inDirectory(this.#root, parentOf(path), WRITE, (directory) => {
      const [file, draft] = [native(`${directory}/${nameOf(path)}`), native(`${directory}/${nameOf(draftOf(path))}`)];
      if (!after) return unlinkSync(file);
      const removeDraft = () => ifPresent(() => unlinkSync(draft));
      removeDraft();
      try {
        writeDraft(this.#objects, draft, { ...after, ...this.#accessFor(after, found) });
        renameSync(draft, file);
      } finally {
        removeDraft();
      }
    });
    if (!after) this.#removeEmptied(parentOf(path));
    return true;
  }

  /** A file keeps its owner and permissions, and a new one gets the usual. Only whether it is a program carries over. */
  #accessFor(entry: Entry, found: Entry | undefined): Pick<Entry, 'mode' | 'uid' | 'gid'> {
    const { uid, gid } = found ?? lstatSync(this.#root);
    const access = (found?.kind === 'file' ? found.mode : ~process.umask()) & 0o666;
    return { uid, gid, mode: isProgram(entry) ? access | 0o100 | ((access & 0o444) >> 2) : access };
  }

  #removeEmptied(directory: string): void {
    for (const path of lineage(directory).slice(0, -1)) {
      try {
        inDirectory(this.#root, parentOf(path), WRITE, (parent) => rmdirSync(native(`${parent}/${nameOf(path)}`)));
      } catch {
        return;
      }
    }
  }
}

/** What a file is called until it is whole. */
export function draftOf(path: string): string {
  return childOf(parentOf(path), DRAFT + digest(path));
}
