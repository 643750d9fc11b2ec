import { setTimeout as sleep } from 'node:timers/promises';
import { DiskFull, isDiskFull, LeaError } from '../errors.ts';
import { some } from '../policy/text.ts';
import { type LinkScope, outwardLinks, type SharedFile, separate } from '../workspace/dependencies/hard-links.ts';

const GATHERING_MS = 20;
/** Linked data sets can be larger than the free space. */
const MOST_COPIED_GIB = 2;

export interface LinkParts extends LinkScope {
  isBusy(): boolean;
  /** Runs must be paused, and `separate` called. */
  onExposed(): void;
}

/** Keeps a workspace's own files apart from the names that they have outside it. */
export class LinkWatch {
  /** Whether such a file has been seen while runs go on. */
  isExposed = false;
  readonly #parts: LinkParts;
  /** What has changed since it was last looked at. */
  readonly #touched = new Set<string>();
  #probing: Promise<void> | undefined;

  constructor(parts: LinkParts) {
    this.#parts = parts;
  }

  /** A directory stands for all that is in it. No run waits for the look that follows. */
  touch(paths: string[]): void {
    for (const path of paths) this.#touched.add(path);
    if (this.#probing || this.isExposed || !this.#parts.isBusy() || this.#touched.size === 0) return;
    const done = (isExposed: boolean) => {
      this.#probing = undefined;
      this.isExposed = isExposed;
      if (isExposed) this.#parts.onExposed();
      else this.touch([]);
    };
    // `separate` meets a fault again, and names it.
    this.#probing = sleep(GATHERING_MS)
      .then(async () => (await this.#find()).length > 0)
      .then(done, () => done(true));
  }

  /** Puts a copy in the place of each such file, and says so. No run may be running. */
  async separate(): Promise<string[]> {
    const { workspace } = this.#parts;
    await this.#probing;
    const files = await this.#find();
    const names = (chosen: SharedFile[]) =>
      some(
        chosen.flatMap(({ names }) => names),
        3,
      );
    if (files.reduce((sum, { size }) => sum + size, 0) > MOST_COPIED_GIB * 1024 ** 3)
      throw stillLinked(names(files), `these hard links hold more than the ${MOST_COPIED_GIB} GiB that lea copies`);
    try {
      const left = files.filter(({ names: [first = '', ...twins] }) => !separate(workspace, first, twins));
      if (left.length > 0) throw stillLinked(names(left), 'lea cannot replace these hard links');
    } catch (error) {
      throw isDiskFull(error) ? new DiskFull(workspace) : error;
    }
    this.isExposed = false;
    this.touch([]);
    const told = `lea put a copy in the place of ${names(files)}, so that no run can change another file through a hard link`;
    return files.length > 0 ? [told] : [];
  }

  /** What it finds, or fails to look at, stays due. */
  async #find(): Promise<SharedFile[]> {
    let due = [...this.#touched];
    this.#touched.clear();
    try {
      const files = await outwardLinks(this.#parts, due);
      due = files.flatMap(({ names }) => names);
      return files;
    } finally {
      for (const path of due) this.#touched.add(path);
    }
  }
}

function stillLinked(names: string, why: string): LeaError {
  return new LeaError(
    `A run could change files outside the workspace through ${names}: ${why}.`,
    'Put copies in their place, or make their directory read-only: --mount DIRECTORY',
  );
}
