import { resolve } from 'node:path';
import type { Host } from '../backends/backend.ts';
import { entryProblem } from '../config/entries.ts';
import type { LaunchFlags } from '../config/layers.ts';
import type { Overrides, Place } from '../config/load.ts';
import { PROVIDER_NAMES } from '../config/providers.ts';
import { settingVariables, splitList } from '../config/variables.ts';
import { LeaError } from '../errors.ts';
import type { Client } from '../system/installation.ts';
import { outsideGitOf, repositoryOf } from '../workspace/git/worktree.ts';
import { formatMount, parseMount } from '../workspace/mounts/listed.ts';
import { checkTaskName, findWorkspace, type SandboxFiles, sandboxFiles, sandboxId } from './identity.ts';
import { readRecord } from './record.ts';

/** Who is calling, and from where. */
export interface Caller extends Host {
  cwd: string;
  /** Given in a monitor, where the caller is another process. */
  client?: Client;
  /** One line from the user, where there is a terminal to ask on. */
  ask?(question: string): Promise<string | undefined>;
}

export interface SandboxOptions {
  workspace?: string;
  task?: string;
  config?: string;
  backend?: string;
  runtime?: string;
  autonomy?: string;
  shellPath?: string;
  allow?: string[];
  modelOnly?: boolean;
  ask?: boolean;
  mount?: string[];
  provider?: string;
  baseUrl?: string;
  /** For the doctor's throwaway sandbox. */
  standIn?: Overrides['standIn'];
}

/** Which sandbox a call is about, and what the call adds to its settings. */
export interface SandboxTarget {
  place: Place;
  files: SandboxFiles;
  overrides: Overrides;
}

const SETTING_FLAGS = ['backend', 'runtime', 'autonomy', 'shellPath'] as const;

export function findTarget(caller: Caller, options: SandboxOptions): SandboxTarget {
  const workspace = findWorkspace(caller, options.workspace);
  const task = options.task === undefined ? undefined : checkTaskName(options.task);
  const files = sandboxFiles(caller.paths, sandboxId(workspace, task));
  // Once a sandbox has run there, `.git` is its to rewrite, so the repository is the one first seen.
  const seen = readRecord(files)?.place ?? readRecord(sandboxFiles(caller.paths, sandboxId(workspace)))?.place;
  const place = seen ?? { workspace, repository: repositoryOf(workspace), git: outsideGitOf(workspace) };
  return { place: task === undefined ? place : { ...place, task }, files, overrides: findOverrides(caller, options) };
}

/** What a call adds to the settings, whichever workspace it is about. */
export function findOverrides(caller: Caller, options: SandboxOptions): Overrides {
  return {
    configFile: options.config === undefined ? undefined : resolve(baseOf(caller, options.config), options.config),
    standIn: options.standIn,
    variables: settingVariables(caller.env),
    launch: {
      ...launchFlags(options),
      mounts: options.mount?.map((text) => formatMount(parseMount(text, baseOf(caller, text), caller.paths.home))),
    },
    flags: Object.fromEntries([
      ...SETTING_FLAGS.flatMap((name) => (options[name] === undefined ? [] : [[name, options[name]]])),
      ...(options.ask ? [['egress.unknown', 'ask']] : []),
    ]),
  };
}

/** What `path` is relative to. An absolute one must not need the caller's directory, which may be gone. */
function baseOf(caller: Caller, path = '.'): string {
  return path.startsWith('/') ? '/' : caller.cwd;
}

function launchFlags({ allow = [], modelOnly = false, provider: named, baseUrl }: SandboxOptions): LaunchFlags {
  const provider = named?.toLowerCase();
  const entries = [...new Set(allow.flatMap(splitList))].sort();
  const problem = entries.map((entry) => entryProblem('allow', entry)).find(Boolean);
  if (problem) throw new LeaError(`--allow: ${problem}.`, 'Give a domain, host:port, a preset or *.', 'usage');
  if (modelOnly && entries.length > 0) {
    throw new LeaError('--model-only closes what --allow would open.', 'Give one or the other.', 'usage');
  }
  if (provider !== undefined && !PROVIDER_NAMES.includes(provider)) {
    throw new LeaError(`There is no provider named ${named}.`, `Use one of: ${PROVIDER_NAMES.join(', ')}.`, 'usage');
  }
  return { allow: entries, modelOnly, provider, baseUrl };
}
