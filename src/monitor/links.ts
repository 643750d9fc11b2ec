import { DiskFull, isDiskFull, LeaError } from '../errors.ts';
import { some } from '../policy/text.ts';
import { type LinkScope, outwardLinks, type SharedFile, separate } from '../workspace/dependencies/hard-links.ts';
import { LinkProbe, type Runs } from './link-probe.ts';

/** Linked data sets can be larger than the free space. */
const MOST_COPIED_GIB = 2;

/** Keeps a workspace's own files apart from the names that they have outside it. */
export class LinkWatch {
  readonly probe: LinkProbe;
  readonly #scope: LinkScope;
  /** What has changed since it was last looked at. */
  readonly #touched = new Set<string>();

  constructor(parts: LinkScope & Runs) {
    this.#scope = parts;
    this.probe = new LinkProbe(parts, {
      isDue: () => this.#touched.size > 0,
      findsLink: async () => (await this.#find()).length > 0,
    });
  }

  /** A directory stands for all that is in it. */
  touch(paths: string[]): void {
    for (const path of paths) this.#touched.add(path);
    this.probe.start();
  }

  /** Puts a copy in the place of each such file, and says so. No run may be running. */
  async separate(): Promise<string[]> {
    const { workspace } = this.#scope;
    await this.probe.looking;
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
    this.probe.startAnew();
    const told = `lea put a copy in the place of ${names(files)}, so that no run can change another file through a hard link`;
    return files.length > 0 ? [told] : [];
  }

  /** What it finds, or fails to look at, stays due. */
  async #find(): Promise<SharedFile[]> {
    let due = [...this.#touched];
    this.#touched.clear();
    try {
      const files = await outwardLinks(this.#scope, due);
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
