import { type AgentName, isAgentName } from '../config/names.ts';
import type { Settings } from '../config/schema.ts';
import { LeaError } from '../errors.ts';
import { addedAgent } from './added.ts';
import type { Agent } from './agent.ts';
import * as shipped from './shipped.ts';

/** The type check fails for a name without an agent, and for an agent without a name. */
export const AGENTS: Readonly<Record<AgentName, Agent> & Record<Exclude<keyof typeof shipped, AgentName>, never>> = {
  ...shipped,
};

/** One of lea's agents, or one that the settings add. */
export function findAgent(name: string, { agents }: Pick<Settings, 'agents'>): Agent {
  if (isAgentName(name)) return AGENTS[name];
  const settings = Object.hasOwn(agents, name) ? agents[name] : undefined;
  if (settings?.package) return addedAgent(name, { ...settings, package: settings.package });
  throw new LeaError(`This workspace's settings have no agent named ${name}.`, 'See: lea agents');
}
