import { pipeline, Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { createGzip } from 'node:zlib';
import { agentStore, lockPath } from '../../config/paths.ts';
import type { DownloadProxy } from '../../config/upstream.ts';
import { LeaError, messageOf } from '../../errors.ts';
import { digest } from '../../system/digest.ts';
import { telling, withLock } from '../../system/lock.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import { requireEngine } from '../builder.ts';
import { DockerBackend } from '../docker/backend.ts';
import { findLogin } from '../docker/credentials.ts';
import { Engine } from '../docker/engine.ts';
import { follow } from '../docker/images.ts';
import { LABEL } from '../docker/names.ts';
import { pushImage } from '../docker/push.ts';
import { podArchive } from './image-archive.ts';
import { type PodRecipe, podRecipes } from './image-recipes.ts';
import { refuseSecrets } from './image-secrets.ts';
import { lastPush, notePush } from './pushes.ts';

/** A pod's image is of no use here, so it stays in the engine only until it is pushed. */
export async function publish(
  plan: SandboxPlan,
  entries: string[],
  host: Host,
  proxy: DownloadProxy | undefined,
): Promise<void> {
  const { paths, report } = host;
  const recipes = podRecipes(plan);
  refuseSecrets(plan.image);
  const socket = requireEngine(host);
  const engine = new Engine(socket);
  const writable = plan.mounts.filter((mount) => mount.writable).map(({ source }) => source);
  const login = await findLogin(recipes.agent.name, host, [plan.workspace, ...writable, ...(host.writable?.() ?? [])]);
  await new DockerBackend(socket, host).prepare(plan, proxy);

  const publishOne = async (recipe: PodRecipe, stock: string[]) => {
    const { name, role } = recipe;
    const last = lastPush(paths, name);
    const isSame = last !== undefined && isDeepStrictEqual(last.entries, stock);
    if (isSame && (await engine.digestInRegistry(name, login)) === last.digest) return;
    report.note(`building the cluster's ${role} image${stock.length > 0 ? `, with ${stock.join(', ')}` : ''}`);
    await engine.tagImage(await build(engine, recipe, stock, host), name);
    notePush(paths, { name, digest: await pushImage(engine, name, login, report), entries: stock });
  };
  const publishBoth = async () => {
    await removeCopies(engine, host);
    try {
      // The smaller first, so that a refusal comes soon.
      await publishOne(recipes.proxy, []);
      await publishOne(recipes.agent, [...new Set(entries)].sort());
    } finally {
      await removeCopies(engine, host).catch((error) =>
        report.warn(`could not remove the local copies of the cluster's images: ${messageOf(error)}`),
      );
    }
  };
  await withLock(lockPath(paths, 'images'), publishBoth, telling(report, 'build'));
}

/** Gives a name that is this state directory's alone, since others may be pushing the same tag from this engine. */
async function build(engine: Engine, recipe: PodRecipe, entries: string[], host: Host): Promise<string> {
  const name = `lea-pod-${recipe.role}:${digest(host.paths.state)}`;
  const archive = Readable.from(podArchive(recipe, labelOf(host), agentStore(host.paths), entries));
  // Engines have mistaken a plain archive for something else, and to compress an agent takes seconds.
  const context = pipeline(archive, createGzip({ level: 0 }), () => {});
  const started = engine.build(context, false, { t: name, networkmode: 'none', forcerm: true });
  const failure = await follow(started, host.report).catch((error) => Promise.reject(archive.errored ?? error));
  if (!failure && (await engine.hasImage(name))) return name;
  throw new LeaError(
    `The cluster's ${recipe.role} image could not be built: ${failure?.last ?? 'the build was cut short'}`,
    'Check that the engine has disk space, then run: lea build --backend kubernetes',
  );
}

/** Also those that a build has left, when it failed or was killed. */
async function removeCopies(engine: Engine, host: Host): Promise<void> {
  for (const { Id, RepoTags } of await engine.listImages(labelOf(host))) {
    const tags = (RepoTags ?? []).filter((tag) => !tag.startsWith('<none>'));
    for (const name of [...tags, Id]) await engine.removeImage(name);
  }
}

function labelOf({ paths }: Host): string {
  return `${LABEL.publisher}=${digest(paths.state)}`;
}
