import { readFileSync } from 'node:fs';
import { INSIDE } from '../../policy/inside.ts';
import { POD } from '../../protocol/pods.ts';
import { digest } from '../../system/digest.ts';
import { installed } from '../../system/installation.ts';
import type { SandboxPlan } from '../backend.ts';
import { requireRegistry } from '../builder.ts';
import { recipesFor } from '../docker/recipes.ts';
import type { Images } from './plan.ts';

/** What a pod's image adds to the one that the Docker backend runs. */
export interface PodRecipe {
  role: keyof Images;
  /** In the registry. The tag is named after the rest of the recipe, so that any machine arrives at the same. */
  name: string;
  /** The local image. */
  base: string;
  /** The Dockerfile, after its FROM. */
  steps: string;
  /** By their paths in the image. */
  programs: Record<string, Buffer>;
}

export function podRecipes(plan: SandboxPlan): Record<keyof Images, PodRecipe> {
  const registry = requireRegistry(plan);
  const local = recipesFor(plan);
  const sidecar = {
    [POD.sidecar]: readFileSync(installed('dist/sidecar.cjs')),
    [POD.joiner]: readFileSync(installed('dist/join.pl')),
  };
  const dial = { [`${INSIDE.guest}/dial.pl`]: readFileSync(installed('dist/guest/dial.pl')) };
  const recipe = (role: keyof Images, programs: PodRecipe['programs']): PodRecipe => {
    const [base, steps] = [local[role].tag, readFileSync(installed('image/cluster', role), 'utf8')];
    const tag = `${digest(base, steps, ...Object.entries(programs).flat())}-${process.arch}`;
    return { role, name: `${registry}/lea-${role}:${tag}`, base, steps, programs };
  };
  return { agent: recipe('agent', { ...sidecar, ...dial }), proxy: recipe('proxy', sidecar) };
}
