import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { AGENT_NAMES } from '../../config/names.ts';
import { agentStore, lockPath, type Paths } from '../../config/paths.ts';
import { allSandboxFiles } from '../../sandbox/record.ts';
import type { Caller } from '../../sandbox/target.ts';
import { namesIn } from '../../system/files.ts';
import { removeCopy } from '../../workspace/tasks/copy.ts';
import { unfinishedRuns } from '../runs/records.ts';
import { type Findings, ifFree, launchesUnderWay } from './litter.ts';
import { Scale } from './measure.ts';
import { wantedAgents } from './wanted.ts';

export interface StoredAgent {
  name: string;
  /** `others` is one that this lea does not know, such as that of a newer lea. */
  status: 'wanted' | 'running' | 'unused' | 'others' | 'unknown';
}

/** A run does not say which version it is, so every version of an agent that runs counts as running. */
export function storedAgents(
  caller: Caller,
  leaving: string[] = [],
): { agents: StoredAgent[]; doubt: string | undefined } {
  const names = namesIn(agentStore(caller.paths)).sort();
  const { items, doubt } = wantedAgents(caller, leaving);
  const running = allSandboxFiles(caller.paths).flatMap((files) => unfinishedRuns(files).map(({ program }) => program));
  const statusOf = (name: string): StoredAgent['status'] => {
    const agent = AGENT_NAMES.find((one) => name.startsWith(`${one}-`));
    if (items.includes(name)) return 'wanted';
    if (agent === undefined || !name.endsWith(`-${process.arch}`)) return 'others';
    if (running.includes(agent)) return 'running';
    return doubt ? 'unknown' : 'unused';
  };
  return { agents: names.map((name) => ({ name, status: statusOf(name) })), doubt };
}

export function unusedAgents(caller: Caller, leaving: string[]): Findings {
  const { paths } = caller;
  const { agents, doubt } = storedAgents(caller, leaving);
  const isUnused = (name: string) =>
    launchesUnderWay(paths).length === 0 &&
    storedAgents(caller).agents.some((one) => one.name === name && one.status === 'unused');
  return {
    litter: agents
      .filter(({ status }) => status === 'unused')
      .map(({ name }) => ({
        ...{ kind: 'agent', name, why: 'nothing is set to use it' },
        bytes: new Scale().weigh(join(agentStore(paths), name)),
        remove: () => ifFree(lockPath(paths, 'agents'), () => isUnused(name) && removeAgent(paths, name)),
      })),
    kept: agents.some(({ status }) => status === 'unknown') ? [`every agent, since ${doubt}`] : [],
  };
}

/** Moved out first, since a launch takes an entry that is there for a whole one. */
function removeAgent(paths: Paths, name: string): true {
  const condemned = join(paths.state, `${name}.${process.pid}.purged`);
  renameSync(join(agentStore(paths), name), condemned);
  removeCopy(condemned);
  return true;
}
