import type { Paths } from '../../config/paths.ts';
import type { DownloadProxy } from '../../config/upstream.ts';
import type { Host, SandboxPlan } from '../backend.ts';
import { type PodRecipe, podRecipes } from './image-recipes.ts';
import type { Images } from './plan.ts';
import { lastPush } from './pushes.ts';

/** Asks no engine and no registry. What this state directory has pushed is pinned to its digest. */
export function imagesFor(plan: SandboxPlan, paths: Paths): Images {
  const { agent, proxy } = podRecipes(plan);
  const pinned = ({ name }: PodRecipe) => {
    const push = lastPush(paths, name);
    return push ? `${name}@${push.digest}` : name;
  };
  return { agent: pinned(agent), proxy: pinned(proxy) };
}

/** Builds and pushes what the registry lacks. `entries` are those of the agents' store that the agent's image gets. */
export async function publishImages(
  plan: SandboxPlan,
  entries: string[],
  host: Host,
  proxy: DownloadProxy | undefined,
): Promise<Images> {
  // On demand, so that a launch does not load Docker's client.
  await (await import('./publishing.ts')).publish(plan, entries, host, proxy);
  return imagesFor(plan, host.paths);
}
