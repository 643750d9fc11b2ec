import { closeSync, openSync, readSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { asLines, eachThatCan, type Git, GitFailed, linesOf, type RunOptions } from './host-git.ts';
import { carryLfs } from './lfs.ts';
import { MAX_OBJECT_BYTES, neutralRepository, removeObjects, takeObjects } from './quarantine.ts';
import type { Sides } from './sides.ts';

/** As in a fetch, fewer objects than this are stored loose. */
const UNPACK_LIMIT = 100;

/** The user's objects during one round, and the way by which the sandbox's join them. */
export class Objects {
  readonly #sides: Sides;
  readonly #tips: string[];
  readonly #say: (message: string) => void;
  readonly #scratch: string;
  #view: Git | undefined;
  #quarantine: Git | undefined;
  #known: string[] | undefined;

  /** `tips` are the ids of all the user's refs. */
  constructor(sides: Sides, tips: string[], say: (message: string) => void) {
    this.#sides = sides;
    this.#tips = [...new Set(tips)];
    this.#say = say;
    this.#scratch = join(sides.state, 'scratch');
  }

  /** git with the user's objects and none of their settings. */
  read(args: string[], options?: RunOptions): Promise<Buffer> {
    this.#view ??= neutralRepository(this.#sides, this.scratch('view'));
    return this.#view(args, options);
  }

  /** A path that lasts for this round. */
  scratch(name: string): string {
    return join(this.#scratch, name);
  }

  /** The type of each object that the user has. */
  async types(ids: string[]): Promise<Map<string, string>> {
    if (ids.length === 0) return new Map();
    const lines = linesOf(
      await this.read(['cat-file', '--batch-check=%(objectname) %(objecttype)'], { input: asLines(ids) }),
    );
    return new Map(lines.map((line) => line.split(' ') as [string, string]).filter(([, type]) => type !== 'missing'));
  }

  async isAncestor(one: string, other: string): Promise<boolean> {
    return this.read(['merge-base', '--is-ancestor', one, other]).then(
      () => true,
      () => false,
    );
  }

  /** Input for rev-list: what these reach and the user's refs do not. */
  async beyondTips(ids: string[]): Promise<string> {
    this.#known ??= [...(await this.types(this.#tips)).keys()];
    return asLines([...ids, ...this.#known.map((id) => `^${id}`)]);
  }

  /** Gives the user these and all that they reach, checked as in a fetch. `vet` may refuse by throwing, as git does. */
  async bringOut(ids: string[], vet: (ids: string[]) => Promise<void>): Promise<Map<string, GitFailed>> {
    const tips = new Set(this.#tips);
    return eachThatCan(
      [...new Set(ids)].filter((id) => !tips.has(id)),
      async (some) => {
        const input = await this.beyondTips(some);
        await this.#transfer(['--revs', ...(this.#sides.isPartial ? ['--missing=allow-any'] : [])], input, async () => {
          const lenience = this.#sides.isPartial ? ['--missing=print'] : [];
          return (
            (await this.read(['rev-list', '--objects', '--stdin', '--quiet', ...lenience], { input })).length === 0
          );
        });
        await vet(some);
      },
    );
  }

  /** The same for blobs. Gives those that the user has afterwards. */
  async bringOutBlobs(ids: string[]): Promise<Set<string>> {
    let types = await this.types([...new Set(ids)]);
    const missing = [...new Set(ids)].filter((id) => !types.has(id));
    if (missing.length > 0) {
      const git = await this.#quarantined();
      const lines = linesOf(
        await git(['cat-file', '--batch-check=%(objecttype) %(objectname)'], { input: asLines(missing) }),
      );
      const blobs = lines.filter((line) => line.startsWith('blob ')).map((line) => line.slice(5));
      await eachThatCan(blobs, (some) => this.#transfer([], asLines(some), async () => true));
      types = new Map([...types, ...(await this.types(blobs))]);
    }
    return new Set(ids.filter((id) => types.get(id) === 'blob'));
  }

  async close(): Promise<void> {
    if (!this.#view && !this.#quarantine) return;
    await removeObjects(this.scratch('quarantine'));
    rmSync(this.#scratch, { recursive: true, force: true });
  }

  async #quarantined(): Promise<Git> {
    if (this.#quarantine) return this.#quarantine;
    const git = neutralRepository(this.#sides, this.scratch('quarantine'));
    const { pinned = [], own } = this.#sides;
    for (const files of [...pinned, own]) await takeObjects(files, this.scratch('quarantine'));
    for (const name of await carryLfs(this.#sides))
      this.#say(`The LFS object ${name} is damaged, and stays in the sandbox.`);
    this.#quarantine = git;
    return git;
  }

  /** Only a pack crosses, so every id is worked out anew from the content. */
  async #transfer(choice: string[], input: string, isWhole: () => Promise<boolean>): Promise<void> {
    const [git, user] = [await this.#quarantined(), this.#sides.git()];
    const path = this.scratch('out.pack');
    const pack = ['pack-objects', '--stdout', '--local', '--quiet', '--delta-base-offset', ...choice];
    for (const stale of [path, this.scratch('out.idx')]) rmSync(stale, { force: true });
    await withOpen(path, 'w', (output) => git(pack, { input, output }));
    const header = Buffer.alloc(12);
    await withOpen(path, 'r', async (fd) => readSync(fd, header));
    const count = header.readUInt32BE(8);
    // git makes its last checks after it has stored the objects, where a second try would find them and ask no more.
    if (count > 0) await this.read(['index-pack', '--fsck-objects', `--max-input-size=${MAX_OBJECT_BYTES}`, path]);
    const take = (args: string[]) => withOpen(path, 'r', (fd) => user(args, { input: fd }));
    const keep = ['index-pack', '--stdin', '--fsck-objects'];
    if (count > 0)
      await take(count < UNPACK_LIMIT && !this.#sides.isPartial ? ['unpack-objects', '-q', '--strict'] : keep);
    if (await isWhole()) return;
    // A fetch in a partial clone leaves blobs with the remote, and its pack must say so.
    if (count === 0) throw new GitFailed('some of its objects are missing');
    await take([...keep, '--promisor']);
  }
}

async function withOpen<T>(path: string, flags: string, use: (fd: number) => Promise<T>): Promise<T> {
  const fd = openSync(path, flags);
  try {
    return await use(fd);
  } finally {
    closeSync(fd);
  }
}
