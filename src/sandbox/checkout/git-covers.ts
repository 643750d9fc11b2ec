import { dirname } from 'node:path';
import { isWithin } from '../../policy/paths.ts';
import { hookDirectories, type Layout, privateMounts, readOnlyMounts } from '../../workspace/git/layout.ts';
import type { HeldStore } from '../../workspace/held/store.ts';
import { statusAt } from '../../workspace/listing.ts';
import { type Cover, cover, keyAt } from './covers.ts';

/** What keeps runs from the user's git directories, as they are when this is made. */
export class GitCovers {
  readonly #all: Cover[];
  readonly #directories: Cover[];
  readonly #hooks: { host: string; copy: string }[];

  /** `directory` holds the private copies. Without one, the originals are read-only. */
  constructor(layout: Layout | undefined, directory: string | undefined) {
    const mounts = layout && (directory ? privateMounts(layout, directory) : readOnlyMounts(layout));
    const commons = new Set(layout?.repositories.map(({ common }) => common));
    this.#all = (mounts ?? []).map((mount) => cover('git', mount));
    this.#directories = this.#all.filter(({ target }) => commons.has(target));
    this.#hooks = layout && directory ? hookDirectories(layout, directory) : [];
  }

  /** Those whose files the host has not replaced since. */
  get current(): Cover[] {
    return this.#all.filter(isCurrent);
  }

  get isIntact(): boolean {
    return this.#directories.every(isCurrent);
  }

  /** Whether no run can write there. A checkout can lie within a git directory. */
  isClosed(path: string): boolean {
    const nearest = this.#all.findLast(({ target }) => isWithin(path, target));
    return nearest !== undefined && isCurrent(nearest) && !(nearest.writable && nearest.source === nearest.target);
  }

  isHooks(path: string): boolean {
    return this.#hooks.some(({ host }) => host === path);
  }

  /** The hooks in a private copy are held like any others. */
  copyHooks(store: HeldStore): void {
    for (const { host, copy } of this.isIntact ? this.#hooks : []) {
      if (statusAt(dirname(copy))?.isDirectory()) store.adopt(host, copy);
    }
  }
}

function isCurrent({ target, key }: Cover): boolean {
  return keyAt(target) === key;
}
