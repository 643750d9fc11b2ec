import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { lockPath, type Paths } from '../../config/paths.ts';
import { readReplaceable, writeStored } from '../../system/files.ts';
import { INSTALLATION } from '../../system/installation.ts';
import { tryLock } from '../../system/lock.ts';
import type { SandboxPlan } from '../backend.ts';
import type { ImageShelf, StoredImage } from '../image-shelf.ts';
import type { Engine } from './engine.ts';
import { LABEL } from './names.ts';
import { type Recipe, recipesFor } from './recipes.ts';

const TAG = /^(?:localhost\/|docker\.io\/library\/)?(lea-[a-z]+:[0-9a-f]+)$/;

/** Users and state directories share an engine, and an image says nothing of whose it is. So each notes its own. */
const builtSchema = z.object({
  version: z.literal(1),
  images: z.array(z.object({ endpoint: z.string(), tag: z.string(), id: z.string(), installation: z.string() })),
});

type Built = z.infer<typeof builtSchema>['images'];

export class DockerShelf implements ImageShelf {
  hasGrown = false;
  readonly #engine: Engine;
  readonly #endpoint: string;
  readonly #file: string;
  readonly #lock: string;

  constructor(engine: Engine, endpoint: string, paths: Paths) {
    this.#engine = engine;
    this.#endpoint = endpoint;
    this.#file = join(paths.state, 'images.json');
    this.#lock = lockPath(paths, 'images');
  }

  /** Notes what `build` makes of recipes that the engine lacks, even if it fails midway. The caller holds the lock. */
  async noting(recipes: Recipe[], build: () => Promise<void>): Promise<void> {
    try {
      await build();
    } finally {
      // An image without a note is only never pruned.
      await this.#note(recipes).catch(() => {});
    }
  }

  async list(wanted: SandboxPlan[]): Promise<StoredImage[]> {
    const [images, containers] = await Promise.all([this.#images(), this.#engine.listContainers({})]);
    const recipes = wanted.flatMap((plan) => Object.values(recipesFor(plan)));
    const own = this.#read().filter(({ installation }) => installation === INSTALLATION || !existsSync(installation));
    return images.map(({ tag, id, series, bytes, created }) => {
      const isOwn = own.some((one) => one.id === id && one.tag === tag) || recipes.some((one) => one.series === series);
      const isRunning = containers.some(({ ImageID }) => ImageID === id);
      const idle = recipes.some((one) => one.tag === tag) ? 'wanted' : isOwn ? 'unused' : 'others';
      return { tag, bytes, created, status: isRunning ? 'running' : idle };
    });
  }

  async remove(tags: string[], wanted: SandboxPlan[]): Promise<string[]> {
    const release = tryLock(this.#lock);
    if (!release) return [];
    try {
      const doomed = (await this.list(wanted)).filter(({ tag, status }) => status === 'unused' && tags.includes(tag));
      for (const { tag } of doomed) await this.#engine.removeImage(tag);
      const left = new Set((await this.#images()).map(({ tag }) => tag));
      return doomed.map(({ tag }) => tag).filter((tag) => !left.has(tag));
    } finally {
      release();
    }
  }

  async #note(recipes: Recipe[]): Promise<void> {
    if (recipes.length === 0) return;
    const [present, endpoint] = [await this.#images(), this.#endpoint];
    const made = present.filter(({ tag }) => recipes.some((recipe) => recipe.tag === tag));
    const kept = this.#read().filter((one) => one.endpoint !== endpoint || present.some(({ id }) => id === one.id));
    const images: Built = [...kept, ...made.map(({ tag, id }) => ({ endpoint, tag, id, installation: INSTALLATION }))];
    const stored: z.infer<typeof builtSchema> = { version: 1, images };
    writeStored(this.#file, stored);
    this.hasGrown = made.length > 0;
  }

  #read(): Built {
    return readReplaceable(this.#file, builtSchema)?.images ?? [];
  }

  /** An image that is built on one of lea's has its label too, so the name counts as well. */
  async #images() {
    const all = await this.#engine.listImages(LABEL.series);
    return all
      .sort((one, other) => other.Created - one.Created)
      .flatMap(({ Id, RepoTags, Labels, Size, Created }) =>
        (RepoTags ?? [])
          .flatMap((name) => TAG.exec(name)?.[1] ?? [])
          .map((tag) => ({
            tag,
            id: Id,
            series: Labels[LABEL.series],
            bytes: Size,
            created: new Date(Created * 1000).toISOString(),
          })),
      );
  }
}
