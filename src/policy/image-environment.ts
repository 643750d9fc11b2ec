import type { Environment } from './environment.ts';
import { INSIDE } from './inside.ts';
import { isWithin } from './paths.ts';

/** Where tools write. An image's own directories are read-only inside, and without these a tool uses the home. */
const WRITTEN = new Set(
  `BUN_INSTALL_BIN BUNDLE_APP_CONFIG BUNDLE_PATH CARGO_HOME CARGO_TARGET_DIR COMPOSER_CACHE_DIR COMPOSER_HOME DENO_DIR
  DENO_INSTALL_ROOT DOTNET_CLI_HOME GEM_HOME GOBIN GOCACHE GOMODCACHE GOPATH GRADLE_USER_HOME HISTFILE MAVEN_CONFIG
  NPM_CONFIG_CACHE NUGET_PACKAGES PIP_CACHE_DIR PIPX_BIN_DIR PIPX_HOME PNPM_HOME POETRY_CACHE_DIR UV_CACHE_DIR
  UV_TOOL_BIN_DIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME YARN_CACHE_FOLDER`.split(
    /\s+/,
  ),
);

/** So that what such a tool installs is still on the PATH. */
const INSTEAD: Record<string, Environment> = {
  CARGO_HOME: { CARGO_INSTALL_ROOT: `${INSIDE.home}/.local` },
  GEM_HOME: { GEM_HOME: `${INSIDE.home}/.local` },
  GOBIN: { GOBIN: INSIDE.bin },
  GOPATH: { GOBIN: INSIDE.bin },
};

/** What a run keeps of its image's variables, under its `own`. Some programs prefer a name in another letter case. */
export function keptOfImage(image: Environment, own: Environment): Environment {
  const taken = new Set(Object.keys(own).map((name) => name.toUpperCase()));
  const isReadOnly = ([name, value]: [string, string]) =>
    WRITTEN.has(name.toUpperCase()) && ![INSIDE.home, INSIDE.tmp].some((directory) => isWithin(value, directory));
  const entries = Object.entries(image).filter(([name]) => !taken.has(name.toUpperCase()) && !/_proxy$/i.test(name));
  const moved = Object.fromEntries(entries.filter(isReadOnly));
  return {
    ...Object.assign({}, ...Object.keys(moved).map((name) => INSTEAD[name])),
    ...Object.fromEntries(entries.filter((entry) => !isReadOnly(entry))),
    // The last, empty entry stands for Ruby's own.
    ...(moved.GEM_HOME && { GEM_PATH: `${moved.GEM_HOME}:${image.GEM_PATH ?? ''}` }),
  };
}

/** Puts directories on a PATH, next after `marker`. One without that is the user's own, and stays as it is. */
export function withDirectories(path: string, marker: string, added: string[]): string {
  const entries = path.split(':');
  const at = entries.indexOf(marker) + 1;
  if (at === 0) return path;
  return [...new Set(entries.toSpliced(at, 0, ...added.filter((entry) => entry.startsWith('/'))))].join(':');
}
