import { existsSync, statSync } from 'node:fs';
import { findAgent } from '../../agents/catalogue.ts';
import { loadSettings } from '../../config/load.ts';
import type { Paths } from '../../config/paths.ts';
import type { Settings } from '../../config/schema.ts';
import { isWithin } from '../../policy/paths.ts';
import { sandboxId } from '../../sandbox/identity.ts';
import { knownSandboxes } from '../../sandbox/record.ts';
import { type Caller, findOverrides, findTarget } from '../../sandbox/target.ts';
import { workspacesOfTasks } from '../../sandbox/tasks/workspaces.ts';
import type { WorkspaceChoice } from '../api.ts';
import { failureOf } from '../method.ts';

export interface KnownWorkspace {
  id: string;
  workspace: string;
  config: string | undefined;
}

/** Those that the user has launched in, the latest first. Each has its own sandbox's settings file, or else its latest task's. */
export function knownWorkspaces(paths: Paths): KnownWorkspace[] {
  const recorded = knownSandboxes(paths)
    .filter(({ record: { place, overrides } }) => !overrides.standIn && !isWithin(place.workspace, paths.state))
    .map(({ files, record: { place, overrides } }) => ({
      workspace: place.workspace,
      config: overrides.configFile,
      isOwn: place.task === undefined,
      time: statSync(files.record, { throwIfNoEntry: false })?.mtimeMs ?? 0,
    }));
  const noted = workspacesOfTasks(paths).map((note) => ({ ...note, isOwn: false }));
  const launches = [...recorded, ...noted].sort((one, other) => other.time - one.time);
  return [...new Set(launches.map(({ workspace }) => workspace))].filter(existsSync).map((workspace) => {
    const its = launches.filter((launch) => launch.workspace === workspace);
    return { id: sandboxId(workspace), workspace, config: (its.find(({ isOwn }) => isOwn) ?? its[0])?.config };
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
