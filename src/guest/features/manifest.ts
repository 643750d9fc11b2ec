import type { Environment } from '../../policy/environment.ts';

export type Options = Record<string, unknown>;

/** What lea reads of devcontainer-feature.json. */
export interface Manifest {
  options?: Record<string, { default?: unknown }>;
  containerEnv?: Environment;
  dependsOn?: Record<string, Options | string>;
  installsAfter?: string[];
  legacyIds?: string[];
  [other: string]: unknown;
}

/** Each would widen the sandbox, or run outside the build. */
const NEVER_HONOURED = `privileged capAdd securityOpt mounts init entrypoint
  onCreateCommand updateContentCommand postCreateCommand postStartCommand postAttachCommand`.split(/\s+/);

export function leftOut(manifest: Manifest): string[] {
  return NEVER_HONOURED.filter((key) => [manifest[key]].flat().some(Boolean));
}

/** The options as `install.sh` gets them. */
export function optionVariables({ options = {} }: Manifest, given: Options): Environment {
  const defaults = Object.entries(options).map(([name, option]) => [name, option.default ?? ''] as const);
  return Object.fromEntries(
    [...defaults, ...Object.entries(given)].map(([name, value]) => [
      name
        .replace(/\W/g, '_')
        .replace(/^[\d_]+/, '_')
        .toUpperCase(),
      String(value),
    ]),
  );
}

/** `containerEnv`, worked out as a Dockerfile's ENV lines would be. */
export function containerVariables({ containerEnv = {} }: Manifest, before: Environment): Environment {
  const set: Environment = {};
  for (const [name, text] of Object.entries(containerEnv)) {
    set[name] = String(text).replace(/\$(?:(\w+)|\{(\w+)(?::([-+])([^}]*))?\})/g, (_, bare, braced, sign, word) => {
      const value = set[bare ?? braced] ?? before[bare ?? braced] ?? '';
      return sign === '+' ? value && word : value || (word ?? '');
    });
  }
  return set;
}
