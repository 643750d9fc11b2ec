import { existsSync, statSync } from 'node:fs';
import { findAgent } from '../../agents/catalogue.ts';
import { loadSettings } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import type { Settings } from '../../config/schema.ts';
import { isWithin } from '../../policy/paths.ts';
import { sandboxId } from '../../sandbox/identity.ts';
import { knownSandboxes } from '../../sandbox/record.ts';
import { type Caller, findOverrides, findTarget } from '../../sandbox/target.ts';
import type { WorkspaceChoice } from '../api.ts';
import { failureOf } from '../method.ts';

export interface KnownWorkspace {
  id: string;
  workspace: string;
  config: string | undefined;
}

/** Those that the user has launched in, the latest first. Each has its own sandbox's settings file, or else its latest task's. */
export function knownWorkspaces(paths: Paths): KnownWorkspace[] {
  const launches = knownSandboxes(paths)
    .filter(({ record: { place, overrides } }) => !overrides.standIn && !isWithin(place.workspace, paths.state))
    .map(({ files, record }) => ({ ...record, time: statSync(files.record, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((one, other) => other.time - one.time);
  return [...new Set(launches.map(({ place }) => place.workspace))].filter(existsSync).map((workspace) => {
    const its = launches.filter(({ place }) => place.workspace === workspace);
    const { overrides } = its.find(({ place }) => place.task === undefined) ?? its[0] ?? {};
    return { id: sandboxId(workspace), workspace, config: overrides?.configFile };
  });
}

export function settingsOf(caller: Caller, { workspace, config }: KnownWorkspace): Settings {
  const options = { workspace, ...(config && { config }) };
  return loadSettings(caller.paths, findOverrides(caller, options), findTarget(caller, options).place).settings;
}

export function hasCluster({ backend, kubernetes }: Settings): boolean {
  return backend === 'kubernetes' || kubernetes.registry !== null;
}

/** What the form can offer for it. */
export function choiceOf(caller: Caller, known: KnownWorkspace): WorkspaceChoice {
  const { id, workspace } = known;
  try {
    const settings = settingsOf(caller, known);
    const agents = [...new Set([settings.agent, ...Object.keys(settings.agents)])];
    const places: WorkspaceChoice['places'] = hasCluster(settings) ? ['here', 'cluster'] : ['here'];
    return {
      ...{ id, workspace, places: settings.backend === 'kubernetes' ? places.reverse() : places },
      agents: agents.map((name) => ({ name, title: findAgent(name, settings).title })),
    };
  } catch (error) {
    return { id, workspace, agents: [], places: [], problem: failureOf(error) };
  }
}
