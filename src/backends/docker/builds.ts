import type { DownloadProxy } from '../../config/upstream.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { SandboxPlan } from '../backend.ts';
import type { Engine } from './engine.ts';
import { buildImage } from './images.ts';
import { LABEL } from './names.ts';
import { builtFor, type Recipe, type Recipes } from './recipes.ts';
import { startRelay } from './relay.ts';

/** Builds those that the engine lacks, and removes the images that they replace. */
export async function buildImages(
  engine: Engine,
  recipes: Recipes,
  plan: SandboxPlan,
  proxy: DownloadProxy | undefined,
  report: Reporter,
): Promise<void> {
  const { authorities, image } = plan;
  const owner = builtFor(plan);
  const build = async (recipe: Recipe | undefined, access: Parameters<typeof buildImage>[2]) => {
    if (!recipe || (await engine.hasImage(recipe.tag))) return;
    await buildImage(engine, recipe, access, report);
    await removeOthers(engine, recipes, { [LABEL.series]: recipe.series });
  };
  // First, since it downloads nothing and the relay runs in it.
  await build(recipes.proxy, { authorities: [], image });
  if (await engine.hasImage(recipes.agent.tag)) return;
  await build(recipes.runtime, { authorities: [], image });
  const relay = proxy && (await startRelay(engine, recipes.proxy.tag, proxy, authorities, recipes.base !== undefined));
  try {
    for (const recipe of [recipes.base, recipes.agent]) await build(recipe, { authorities, relay, owner, image });
  } finally {
    await relay?.stop();
  }
  // Only now, so that a failed build costs nothing, and the layers that the new image shares stay.
  if (owner) await removeOthers(engine, recipes, { [LABEL.builtFor]: owner });
}

/** An image that is built on one of lea's has its labels too, so the name counts as well. */
async function removeOthers(engine: Engine, recipes: Recipes, labels: Record<string, string>): Promise<void> {
  const wanted = Object.values(recipes).map(({ tag }: Recipe) => tag);
  for (const tag of (await engine.listImageTags(labels)).sort()) {
    if (/^lea-(agent|base|proxy|runtime):/.test(tag) && !wanted.includes(tag)) await engine.removeImage(tag);
  }
}
