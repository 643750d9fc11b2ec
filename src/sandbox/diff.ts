import { isDeepStrictEqual } from 'node:util';
import type { BackendChoice } from '../backends/select.ts';
import type { ResolvedSettings } from '../config/layers.ts';
import type { Overrides } from '../config/load.ts';
import { DEFAULTS } from '../config/schema.ts';
import { leaves, valueAt } from '../config/tree.ts';
import { isUsable } from '../policy/requests/forward.ts';
import type { Credentials } from '../protocol/policy.ts';
import { digest } from '../system/digest.ts';

export type Terms = Record<string, string>;

// The first three belong to a run, and the rules for GitHub and commands apply live. The others are compared by their outcome.
const NOT_TERMS =
  /^(agent|agents|shellPath|github|commands|backend|providers\.[^.]+\.(apiKey|baseUrl))(\.|$)|^(services\.[^.]+|telemetry)\.secret$/;

/**
 * What runs must agree on to share a sandbox. Defaults are left out, so an upgrade that adds a setting changes
 * nothing, and so are saved egress rules, which apply live.
 */
export function termsOf(
  { settings, sourceOf, launch }: ResolvedSettings,
  overrides: Overrides,
  backend: BackendChoice,
): Terms {
  const isTerm = ([key, value]: [string, unknown]) => {
    if (key.startsWith('egress.') && key !== 'egress.upstreamProxy')
      return ['variable', 'flag'].includes(sourceOf(key).kind);
    return !NOT_TERMS.test(key) && !isDeepStrictEqual(value, valueAt(DEFAULTS, key.split('.')));
  };
  const named = {
    ...Object.fromEntries(leaves(settings).filter(isTerm)),
    backend,
    '--config': overrides.configFile,
    '--allow': launch.allow.join() || undefined,
    '--model-only': launch.modelOnly || undefined,
    '--mount': launch.mounts,
    '--provider': launch.provider,
    '--base-url': launch.baseUrl,
  };
  return Object.fromEntries(
    Object.entries(named).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, digest(JSON.stringify(value))]],
    ),
  );
}

export function differingTerms(current: Terms, wanted: Terms): string[] {
  return Object.keys({ ...current, ...wanted }).filter((key) => current[key] !== wanted[key]);
}

/** Lacking a key that the sandbox has is no difference. */
export function differingCredentials(current: Credentials, wanted: Credentials): string[] {
  const names = Object.keys({ ...wanted.routes, ...wanted.secrets }).filter(
    (name) => name in wanted.secrets || isUsable(name, wanted),
  );
  return names.flatMap((name) => {
    const key = wanted.secrets[name];
    if (key !== undefined && key !== current.secrets[name]) return `the ${name} key`;
    if (isUsable(name, wanted) && !isUsable(name, current)) return `the use of ${name}`;
    return current.routes[name]?.baseUrl === wanted.routes[name]?.baseUrl ? [] : `the ${name} base URL`;
  });
}

export type Step = 'start' | 'join' | 'update' | 'refuse';

export function nextStep(sandbox: { up: boolean; busy: boolean; differs: boolean; sameWalls: boolean }): Step {
  if (!sandbox.up) return 'start';
  if (sandbox.busy) return sandbox.differs ? 'refuse' : 'join';
  return sandbox.sameWalls ? 'update' : 'start';
}
