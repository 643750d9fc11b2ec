import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { agentStore, type Paths } from '../config/paths.ts';
import type { Settings } from '../config/schema.ts';
import type { Shape } from '../policy/api/shapes.ts';
import type { Agent } from './agent.ts';
import { findAgent } from './catalogue.ts';
import { agentRelease } from './releases.ts';

/** An agent as the settings have it, and what of lea works with it. */
export interface AgentSummary {
  name: string;
  title: string;
  package: string;
  /** Null for `latest`, until the registry has been asked. */
  version: string | null;
  followsLatest: boolean;
  tested: boolean;
  installed: boolean;
  /** The settings add it. */
  added: boolean;
  /** A bare `lea` starts it. */
  default: boolean;
  /** The APIs with which it uses a key that stays outside. Null for an added agent, of which lea cannot tell. */
  apis: Shape[] | null;
  keysOutside: boolean;
  /** Its tool calls are recorded, counted and can be frozen. */
  hooks: boolean;
  /** It can run below `autonomy: full`. */
  supervised: boolean;
  mcp: boolean;
  /** `lea acp` can run it for an editor. */
  acp: boolean;
}

export function summariseAgents(paths: Paths, settings: Settings): AgentSummary[] {
  return Object.entries(settings.agents).map(([name, { version }]) => {
    const agent = findAgent(name, settings);
    const release = agentRelease(paths, name, settings);
    const added = agent.pinned === undefined;
    return {
      ...{ name, title: agent.title, package: agent.package },
      version: release?.version ?? null,
      followsLatest: version === 'latest',
      tested: !added && release?.version === agent.pinned,
      installed: release !== undefined && existsSync(join(agentStore(paths), release.entry)),
      added,
      default: name === settings.agent,
      apis: added ? null : agent.shapes,
      ...abilitiesOf(agent),
    };
  });
}

/** What of lea works with an agent, whatever the settings are. */
export function abilitiesOf(agent: Agent): Pick<AgentSummary, 'keysOutside' | 'hooks' | 'supervised' | 'mcp' | 'acp'> {
  const hooks = agent.hookSwitch !== undefined;
  return {
    keysOutside: agent.shapes.length > 0,
    hooks,
    supervised: hooks && agent.hookGap === undefined,
    mcp: !agent.lacksMcp,
    acp: agent.acp !== undefined,
  };
}
