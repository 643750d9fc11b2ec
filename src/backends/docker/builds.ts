import type { DownloadProxy } from '../../config/upstream.ts';
import type { Reporter } from '../../system/reporter.ts';
import type { SandboxPlan } from '../backend.ts';
import type { Engine } from './engine.ts';
import { buildImage } from './images.ts';
import { type Recipe, recipesFor } from './recipes.ts';
import { startRelay } from './relay.ts';

export async function buildImages(
  engine: Engine,
  recipes: Recipe[],
  plan: SandboxPlan,
  proxy: DownloadProxy | undefined,
  report: Reporter,
): Promise<void> {
  const { authorities } = plan;
  const withRole = (wanted: Recipe['role']) => recipes.filter(({ role }) => role === wanted);
  const downloading = [...withRole('base'), ...withRole('agent')];
  // First, since it downloads nothing and the relay runs in it.
  for (const recipe of withRole('proxy')) await buildImage(engine, recipe, report, { authorities: [] });
  if (downloading.length === 0) return;
  const relay = proxy && (await startRelay(engine, recipesFor(plan).proxy.tag, proxy, authorities));
  try {
    for (const recipe of downloading) await buildImage(engine, recipe, report, { authorities, relay });
  } finally {
    await relay?.stop();
  }
}
